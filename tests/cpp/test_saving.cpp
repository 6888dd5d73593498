// Saving is atomic and leaves no temporary files.
#include <doctest/doctest.h>

#ifndef _WIN32
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#endif

#include <csignal>
#include <fstream>
#include <thread>

#include "base/files.hpp"
#include "base/system.hpp"
#include "samples.hpp"

using namespace samples;
using somite::SOM;
namespace fs = std::filesystem;

namespace {

SOM create_map(Index units) {
  return SOM::from_codebook(generate_noise(units, 50, 1).view(), {.shape = {{1, units}}});
}

Index read_unit_count(const fs::path& path) { return SOM::load(path).grid().units(); }

Index count_entries(const TemporaryDirectory& directory) {
  return std::distance(fs::directory_iterator(directory.path), {});
}

std::error_code capture_error_code(const std::function<void()>& call) {
  try {
    call();
  } catch (const fs::filesystem_error& error) {
    return error.code();
  }
  return {};
}

#ifndef _WIN32
// Writes past this size fail as on a full disk, and raise SIGXFSZ.
void limit_file_size(rlim_t bytes) {
  const rlimit limit{bytes, bytes};
  setrlimit(RLIMIT_FSIZE, &limit);
}
#endif

}  // namespace

TEST_SUITE_BEGIN("once");

TEST_CASE("save and load accept a non-ASCII path, and errors name it in UTF-8") {
  const TemporaryDirectory directory;
  const fs::path path = directory.path / u8"données-地図" / u8"карта-🗺.som";
  fs::create_directory(path.parent_path());
  for (const Index units : {2, 3}) {
    create_map(units).save(path);
    CHECK(read_unit_count(path) == units);
  }
  CHECK(std::vector<fs::path>(fs::directory_iterator(path.parent_path()), {}) == std::vector{path});
  fs::resize_file(path, 100);
  CHECK(contains(capture_error_message([&] { SOM::load(path); }), "карта-🗺.som: the model file"));
}

TEST_CASE("save replaces a file that another thread is reading") {
  const TemporaryDirectory directory;
  const fs::path path = directory.path / "map.som";
  create_map(2).save(path);
  std::thread reader([file = std::ifstream(path)]() mutable {
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
    file.close();
  });
  CHECK_NOTHROW(create_map(3).save(path));
  reader.join();
  CHECK(read_unit_count(path) == 3);
}

TEST_CASE("another writer may fill an AtomicFile's temporary file, which only commit keeps") {
  const TemporaryDirectory directory;
  for (const bool commits : {false, true}) {
    {
      somite::detail::AtomicFile file(directory.path / "table.csv");
      std::ofstream(file.close()) << "a,b";
      if (commits) file.commit();
    }
    CHECK(count_entries(directory) == (commits ? 1 : 0));
  }
  CHECK(fs::file_size(directory.path / "table.csv") == 3);
}

TEST_CASE("a map can be saved over an AtomicFile's temporary file") {
  const TemporaryDirectory directory;
  somite::detail::AtomicFile file(directory.path / "map.som");
  create_map(3).save(file.close());
  file.commit();
  CHECK(count_entries(directory) == 1);
  CHECK(read_unit_count(directory.path / "map.som") == 3);
}

TEST_CASE("the system reports a memory limit, a CPU quota and this program's path") {
  CHECK(somite::detail::get_memory_limit() > 1e8);
  CHECK(somite::detail::get_memory_limit() < 1e15);
  CHECK(somite::detail::get_cpu_quota() >= 1);
  CHECK(somite::detail::find_binary("a constant of this program").stem() == "somite_tests");
}

#ifdef _WIN32
TEST_CASE("save and load throw for a directory, a device, a missing path and a read-only file") {
  const TemporaryDirectory directory;
  for (const auto& [path, expected] :
       {std::pair{directory.path, std::errc::is_a_directory},
        std::pair{fs::path("NUL"), std::errc::not_supported},
        std::pair{directory.path / "absent/map.som", std::errc::no_such_file_or_directory}}) {
    const fs::path& invalid_path = path;
    CHECK(capture_error_code([&] { create_map(2).save(invalid_path); }) == expected);
    CHECK(capture_error_code([&] { SOM::load(invalid_path); }) == expected);
  }
  const fs::path path = directory.path / "map.som";
  create_map(2).save(path);
  fs::permissions(path, fs::perms{0444});
  CHECK(capture_error_code([&] { create_map(3).save(path); }) == std::errc::permission_denied);
  fs::permissions(path, fs::perms::all);
  CHECK(read_unit_count(path) == 2);
  CHECK(count_entries(directory) == 1);
}
#else
TEST_CASE("save replaces a file, keeps its permissions and leaves no temporary file") {
  const TemporaryDirectory directory;
  const fs::path path = directory.path / std::string(255, 'm');
  const mode_t mask = umask(027);
  create_map(2).save(path);
  umask(mask);
  CHECK(fs::status(path).permissions() == fs::perms{0640});
  fs::permissions(path, fs::perms{0604});
  create_map(3).save(path);
  CHECK(SOM::load(path).to_bytes() == create_map(3).to_bytes());
  CHECK(fs::status(path).permissions() == fs::perms{0604});
  CHECK(count_entries(directory) == 1);
}

TEST_CASE("save writes through symbolic links, also to a file that does not exist yet") {
  const TemporaryDirectory directory;
  fs::create_directory(directory.path / "store");
  fs::create_symlink("store/latest", directory.path / "link");
  fs::create_symlink("map.som", directory.path / "store/latest");
  for (const Index units : {2, 3}) {
    create_map(units).save(directory.path / "link");
    CHECK(read_unit_count(directory.path / "store/map.som") == units);
    CHECK(fs::is_symlink(directory.path / "link"));
  }
}

TEST_CASE("a full disk or process termination during save preserves the old model") {
  const TemporaryDirectory directory;
  const fs::path path = directory.path / "map.som";
  create_map(2).save(path);
  CHECK(run_in_child_process([&] {
    std::signal(SIGXFSZ, SIG_IGN);
    limit_file_size(10000);
    return capture_error_code([&] { create_map(100).save(path); }) == std::errc::file_too_large;
  }));
  CHECK(read_unit_count(path) == 2);
  CHECK(count_entries(directory) == 1);

  CHECK(run_in_child_process([&] {
    std::signal(SIGXFSZ, [](int) { _exit(0); });
    limit_file_size(10000);
    create_map(100).save(path);
    return false;
  }));
  CHECK(read_unit_count(path) == 2);
}

TEST_CASE("a read-only file is not replaced") {
  const TemporaryDirectory directory;
  const fs::path path = directory.path / "map.som";
  create_map(2).save(path);
  fs::permissions(directory.path, fs::perms::all);
  fs::permissions(path, fs::perms{0444});
  CHECK(run_in_child_process([&] {
    // Root may write to anything.
    constexpr uid_t nobody = 65534;
    if (geteuid() == 0 && setuid(nobody) != 0) return false;
    return capture_error_code([&] { create_map(3).save(path); }) == std::errc::permission_denied;
  }));
  CHECK(read_unit_count(path) == 2);
}

TEST_CASE("save and load throw for a path that is not a regular file, and leave it unchanged") {
  const TemporaryDirectory directory;
  const auto check_error = [](const fs::path& path, std::errc expected) {
    INFO(path.string());
    CHECK(capture_error_code([&] { create_map(2).save(path); }) == expected);
    CHECK(capture_error_code([&] { SOM::load(path); }) == expected);
  };
  REQUIRE(mkfifo((directory.path / "pipe").c_str(), 0600) == 0);
  fs::create_symlink("loop", directory.path / "loop");
  check_error(directory.path, std::errc::is_a_directory);
  check_error(directory.path / "absent/map.som", std::errc::no_such_file_or_directory);
  check_error(directory.path / "pipe", std::errc::not_supported);
  check_error(directory.path / "loop", std::errc::too_many_symbolic_link_levels);
  CHECK(fs::is_fifo(directory.path / "pipe"));
  CHECK(count_entries(directory) == 2);
}

TEST_CASE("load throws an error with the path for a non-model file of any size") {
  const TemporaryDirectory directory;
  directory.write("table.csv", "a,b\n1,2\n");
  for (const std::uintmax_t size : {8ULL, 1ULL << 36}) {
    fs::resize_file(directory.path / "table.csv", size);
    const auto message = capture_error_message([&] { SOM::load(directory.path / "table.csv"); });
    CHECK(contains(message, "table.csv: not a somite model"));
  }
}
#endif

TEST_SUITE_END();
