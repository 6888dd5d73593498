#include <doctest/doctest.h>

#ifdef __linux__
#include <sched.h>
#endif

#include <atomic>
#include <cmath>
#include <limits>
#include <new>
#include <thread>

#include "base/posix/cgroup.hpp"
#include "parallel/executor.hpp"
#include "samples.hpp"

using namespace samples;
using somite::Algorithm;
using somite::Options;
using somite::SOM;

TEST_CASE("fit is bit-identical for any thread count" * doctest::skip(SOMITE_TEST_OPENMP == 0)) {
  const auto check_thread_counts = [](const char* label, const auto& data, const Options& options) {
    INFO(label);
    SOM serial = SOM(options).fit(data, {.n_threads = 1});
    for (const int threads : {2, 5}) {
      CHECK(SOM(options).fit(data, {.n_threads = threads}).to_bytes() == serial.to_bytes());
    }
    return serial;
  };
  const Table narrow = generate_manifold(12000, 6, 1);
  const Table wide = generate_manifold(1500, 160, 1);
  const auto weights = generate_weights(narrow.rows);
  const Options batch{.shape = {{14, 18}}, .epochs = 3, .scale = somite::Scale::standard};
  const Options online{.shape = {{14, 18}}, .algorithm = Algorithm::online, .steps = 600};
  Options bubble = apply_grid(somite::Grid({14, 18}, somite::GridKind::hex, true), batch);
  bubble.neighborhood = somite::Neighborhood::bubble;

  check_thread_counts("float32", TypedTable<float>(wide).view(), batch);
  check_thread_counts("missing values and weights",
                      narrow.replace_random_values(0.1, NAN).view().weighted(weights), bubble);
  check_thread_counts("sparse", SparseTable(wide.replace_random_values(0.9, 0)).view(), batch);
  check_thread_counts("chunks", narrow.split_into_chunks(5000), batch);
  check_thread_counts("online, narrow", narrow.view(), online);
  check_thread_counts("online, wide", wide.view(), online);
  const SOM som = check_thread_counts("float64", narrow.view(), batch);
  CHECK(som.quantization_error(narrow.view(), {.n_threads = 1}) ==
        som.quantization_error(narrow.view(), {.n_threads = 3}));
}

TEST_CASE("many threads may query one new map at once, while a copy of it is refitted") {
  const Table data = generate_manifold(1500, 80, 1);
  const SOM trained = SOM({.shape = {{16, 16}}, .epochs = 2}).fit(data.view());
  const auto winners = trained.predict(data.view());
  const double error = trained.topographic_error(data.view());

  // A newly loaded map makes the threads race for any lazily built state.
  const SOM som = SOM::from_bytes(trained.to_bytes());
  std::atomic<int> mismatch_count = 0;
  std::vector<std::thread> threads(4);
  for (std::size_t t = 0; t < threads.size(); ++t) {
    threads[t] = std::thread([&, t] {
      if (t == 0) SOM(som).partial_fit(data.view());
      for (Index i = 0; t % 2 == 1 && i < 300; ++i) {
        mismatch_count += som.winner(data.row(i)).unit != winners[i];
      }
      mismatch_count += som.predict(data.view()) != winners;
      mismatch_count += som.topographic_error(data.view()) != error;
    });
  }
  for (auto& thread : threads) thread.join();
  CHECK(mismatch_count == 0);
}

TEST_SUITE_BEGIN("once");

#ifndef _WIN32
TEST_CASE("after a fork, both the child and the parent train in parallel") {
  const Table data = generate_noise(8000, 16, 1);
  const Options options{.shape = {{12, 12}}, .epochs = 2, .n_threads = 2};
  const SOM before = SOM(options).fit(data.view());
  const auto retrain_and_compare = [&] {
    return is_bit_identical(before, SOM(options).fit(data.view()));
  };
  CHECK(run_in_child_process(
      [&] { return retrain_and_compare() && run_in_child_process(retrain_and_compare); }));
  CHECK(retrain_and_compare());
}
#endif

TEST_CASE("an exception on a worker thread propagates, and the executor remains usable" *
          doctest::skip(SOMITE_TEST_OPENMP == 0)) {
  somite::detail::Executor executor(3);
  std::atomic<bool> thrown = false;
  const auto throw_on_worker = [&](Index, int thread) {
    while (thread == 0 && !thrown) std::this_thread::yield();
    if (thread == 0) return;
    thrown = true;
    throw std::bad_alloc();
  };
  executor.run_with_threads([&] {
    CHECK_THROWS_AS(executor.for_each(50, throw_on_worker), std::bad_alloc);
    std::vector<int> run_counts(50);
    executor.for_each(50, [&](Index task, int) { ++run_counts[task]; });
    CHECK(run_counts == std::vector<int>(50, 1));
  });
}

TEST_CASE("build_info reports whether the build has OpenMP") {
  CHECK(somite::build_info().openmp == (SOMITE_TEST_OPENMP != 0));
  if (!SOMITE_TEST_OPENMP) CHECK(somite::build_info().threads == 1);
}

#ifdef __linux__
TEST_CASE("a thread that is pinned to one CPU uses one thread by default") {
  int threads = 0;
  std::thread([&] {
    cpu_set_t mask;
    CPU_ZERO(&mask);
    CPU_SET(sched_getcpu(), &mask);
    if (sched_setaffinity(0, sizeof mask, &mask) == 0) threads = somite::build_info().threads;
  }).join();
  CHECK(threads == 1);
}

TEST_CASE("the CPU quota is the minimum over the process's cgroups, rounded up") {
  const TemporaryDirectory root;
  double expected = INFINITY;
  SUBCASE("no cgroups") {}
  SUBCASE("v2, no limit") {
    root.write("proc/self/cgroup", "0::/\n");
    root.write("sys/fs/cgroup/cpu.max", "max 100000\n");
  }
  SUBCASE("v2, a limit on a parent") {
    root.write("proc/self/cgroup", "0::/pod/job\n");
    root.write("sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
    root.write("sys/fs/cgroup/pod/job/cpu.max", "800000 100000\n");
    expected = 3;
  }
  SUBCASE("v1, no limit") {
    root.write("proc/self/cgroup", "2:cpuset:/other\n1:cpu:/\n");
    root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    root.write("sys/fs/cgroup/cpu/other/cpu.cfs_quota_us", "100000\n");
    root.write("sys/fs/cgroup/cpu/other/cpu.cfs_period_us", "100000\n");
  }
  SUBCASE("v1, in a container that has its group as the root") {
    root.write("proc/self/cgroup", "5:memory:/docker/1\n4:cpu,cpuacct:/docker/1\n0::/\n");
    root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "20000\n");
    root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    expected = 1;
  }
  CHECK(somite::detail::read_cpu_quota(root.path) == expected);
}

TEST_CASE("read_memory_limit returns the smallest limit among the process's cgroups") {
  const TemporaryDirectory root;
  double expected = INFINITY;
  SUBCASE("no cgroups") {}
  SUBCASE("v2, a limit on a parent") {
    root.write("proc/self/cgroup", "0::/pod/job\n");
    root.write("sys/fs/cgroup/pod/memory.max", "8589934592\n");
    root.write("sys/fs/cgroup/pod/job/memory.max", "max\n");
    expected = 8589934592;
  }
  SUBCASE("v1, in a container") {
    root.write("proc/self/cgroup", "5:memory:/docker/1\n4:cpu,cpuacct:/docker/1\n");
    root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "536870912\n");
    expected = 536870912;
  }
  CHECK(somite::detail::read_memory_limit(root.path) == expected);
}
#endif

TEST_SUITE_END();
