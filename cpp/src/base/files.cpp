// The parts that do not depend on the operating system.
#include "base/files.hpp"

#include <random>
#include <system_error>

namespace somite::detail {

void throw_file_error(const char* message, const std::filesystem::path& path, int error) {
  throw std::filesystem::filesystem_error(message, path, {error, std::generic_category()});
}

std::string to_utf8(const std::filesystem::path& path) {
  const std::u8string text = path.u8string();
  return {text.begin(), text.end()};
}

void InputFile::read(std::span<std::byte> out) {
  if (std::fread(out.data(), 1, out.size(), file_.get()) == out.size()) return;
  throw_file_error(read_error, path_, std::ferror(file_.get()) != 0 ? errno : EIO);
}

void AtomicFile::write(std::span<const std::byte> bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_.get()) != bytes.size())
    throw_file_error(write_error, path_);
}

std::filesystem::path AtomicFile::close() {
  file_.reset();
  return temporary_path_;
}

void AtomicFile::discard() noexcept {
  file_.reset();
  std::error_code ignored;
  if (!temporary_path_.empty()) std::filesystem::remove(temporary_path_, ignored);
  temporary_path_.clear();
}

std::filesystem::path AtomicFile::generate_temporary_path() const {
  std::random_device entropy;
  const auto suffix = std::uniform_int_distribution<std::uint64_t>()(entropy);
  std::filesystem::path path = target_;
  path.replace_filename(".somite-" + std::to_string(suffix)) += path_.extension();
  return path;
}

}  // namespace somite::detail
