// Replaces the program's operator new, to count allocations and to make them fail.
#include <doctest/doctest.h>

#ifdef __APPLE__
#include <malloc/malloc.h>
#define malloc_usable_size malloc_size
#else
#include <malloc.h>
#endif

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <new>

#include "samples.hpp"

// Clang's ThreadSanitizer defines these operators itself, and they cannot be replaced. On Windows a
// replacement does not apply to the standard library's DLL.
#ifndef __has_feature
#define __has_feature(feature) 0  // NOLINT(bugprone-reserved-identifier)
#endif
#if !__has_feature(thread_sanitizer) && !defined(_WIN32)

using namespace samples;
using somite::SOM;

namespace {

std::atomic<Index> allocation_count = 0;
std::atomic<std::size_t> allocated_bytes = 0;
std::atomic<Index> failing_index = -1;
std::atomic<bool> fails_on_workers = false;
std::atomic<int> failure_count = 0;
thread_local bool is_caller = false;

void* allocate(std::size_t size, std::align_val_t alignment = std::align_val_t{16}) noexcept {
  if (allocation_count++ == failing_index || (fails_on_workers && !is_caller)) {
    ++failure_count;
    return nullptr;
  }
  void* memory = nullptr;
  const auto boundary = std::max(static_cast<std::size_t>(alignment), sizeof(void*));
  if (posix_memalign(&memory, boundary, size) != 0) return nullptr;
  allocated_bytes += malloc_usable_size(memory);
  return memory;
}

void* throw_if_null(void* memory) { return memory != nullptr ? memory : throw std::bad_alloc(); }

}  // namespace

// The array forms call these, or are a sanitizer's own on both sides.
void* operator new(std::size_t size) { return throw_if_null(allocate(size)); }
void* operator new(std::size_t size, std::align_val_t alignment) {
  return throw_if_null(allocate(size, alignment));
}
void* operator new(std::size_t size, const std::nothrow_t&) noexcept { return allocate(size); }
[[gnu::noinline]] void operator delete(void* memory) noexcept {
  allocated_bytes -= malloc_usable_size(memory);
  std::free(memory);
}
void operator delete(void* memory, std::size_t) noexcept { operator delete(memory); }
void operator delete(void* memory, std::align_val_t) noexcept { operator delete(memory); }
void operator delete(void* memory, std::size_t, std::align_val_t) noexcept {
  operator delete(memory);
}

TEST_CASE("winner allocates nothing, even on its first call") {
  for (const Index columns : {3, 200, 5000}) {
    for (const auto metric :
         {somite::Metric::euclidean, somite::Metric::correlation, somite::Metric::manhattan}) {
      INFO(somite::name(metric), ", ", columns, " columns");
      const Index side = columns > 1000 ? 4 : 20;
      const TypedTable<float> codebook(generate_noise(side * side, columns, 1));
      const SOM som =
          SOM::from_codebook(codebook.view(), {.shape = {{side, side}}, .metric = metric});
      const auto row = std::span(codebook.values).subspan(7 * columns, columns);
      Table rows_with_missing = codebook.exact;
      if (columns > 3) rows_with_missing.row(9)[1] = NAN;

      const Index before = allocation_count;
      const Index first = som.winner(row).unit;
      const Index second = som.winner(rows_with_missing.row(9)).unit;
      const Index new_allocation_count = allocation_count - before;
      CHECK(new_allocation_count == 0);
      CHECK((first == 7 && second == 9));
    }
  }
}

TEST_CASE("repeated calls do not increase the allocated memory" * doctest::test_suite("once")) {
  const Table data = generate_manifold(8, 3, 1);
  SOM som = SOM({.shape = {{2, 3}}}).fit(data.view());
  const auto measure_allocated_bytes = [&](int rounds) {
    for (int round = 0; round < rounds; ++round) {
      (void)som.winner(data.row(round % data.rows));
      (void)som.predict(data.view());
      (void)som.topographic_error(data.view());
      if (round % 10 == 0) som.partial_fit(data.view(), 100);
      if (round % 1000 == 0) som = SOM::from_bytes(som.to_bytes());
    }
    return allocated_bytes.load();
  };
  const std::size_t initial_bytes = measure_allocated_bytes(500);
  // The allocator may round sizes differently, but a leak of one byte per call would exceed this.
  CHECK(measure_allocated_bytes(10'500) < initial_bytes + 1000);
}

TEST_CASE("any failed allocation throws bad_alloc and leaves the map unchanged" *
          doctest::test_suite("once")) {
  const Table initial_data = generate_noise(50, 24, 1);
  const Table data = generate_manifold(2500, 24, 2);
  somite::Options options{.shape = {{12, 12}}, .epochs = 1, .n_threads = 2};
  std::function<void(SOM&)> call = [&](SOM& som) { som.fit(data.view()); };
  SUBCASE("batch") {}
  SUBCASE("online") {
    options.algorithm = somite::Algorithm::online;
    options.epochs.reset();
    options.steps = 200;
  }
  SUBCASE("partial_fit") {
    call = [&](SOM& som) { som.partial_fit(data.view(), 100); };
  }
  SUBCASE("a query") {
    call = [&](SOM& som) { (void)som.topographic_error(data.view()); };
  }

  const auto before = SOM(options).fit(initial_data.view()).to_bytes();
  SOM expected = SOM::from_bytes(before);
  const Index start = allocation_count;
  call(expected);
  const Index total_count = allocation_count - start;

  // Returns whether the call threw after `inject_failure`.
  const auto run_with_failure = [&](const auto& inject_failure) {
    SOM som = SOM::from_bytes(before);
    bool threw = false;
    failure_count = 0;
    inject_failure();
    try {
      call(som);
    } catch (const std::bad_alloc&) {
      threw = true;
    }
    failing_index = -1;
    fails_on_workers = false;
    REQUIRE(som.to_bytes() == (threw ? before : expected.to_bytes()));
    REQUIRE(som.predict(initial_data.view()) ==
            SOM::from_bytes(som.to_bytes()).predict(initial_data.view()));
    return threw;
  };

  int throw_count = 0;
  for (Index n = 0; n < total_count; n += 1 + total_count / 60) {
    INFO("allocation ", n, " of ", total_count);
    throw_count += run_with_failure([&] { failing_index = allocation_count + n; });
  }
  CHECK(throw_count > 0);

  is_caller = true;
  const bool threw_for_a_worker = run_with_failure([] { fails_on_workers = true; });
  CHECK(threw_for_a_worker == (failure_count > 0));
}

#endif
