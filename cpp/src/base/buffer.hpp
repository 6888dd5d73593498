// Scratch memory for the kernels.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <vector>

#include "base/compiler.hpp"

namespace somite::detail {

using Index = std::int64_t;

constexpr Index ceil_div(Index value, Index divisor) { return (value + divisor - 1) / divisor; }
constexpr Index round_up(Index value, Index divisor) { return ceil_div(value, divisor) * divisor; }

constexpr std::size_t huge_page_size = std::size_t{2} << 20U;
/// The page faults of a large block cost more than filling it. Defined in posix/ and windows/.
void request_huge_pages(void* memory, std::size_t bytes);

/// Reserves capacity for `size` values, in huge pages if the block is large.
template <class T>
void reserve_large(std::vector<T>& values, Index size) {
  values.reserve(size);
  // Unlike a `Buffer`, it is filled, so a lower threshold commits no unused memory.
  const std::size_t bytes = size * sizeof(T);
  if (bytes >= 2 * huge_page_size) request_huge_pages(values.data(), bytes);
}

/// A cache-line-aligned array. It is not initialized, so unused pages are never committed.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(Index size) { reserve(size); }
  Buffer(Index size, T value) : Buffer(size) { std::fill_n(data_, size, value); }

  /// Ensures capacity for `size` values. Growing discards the contents.
  T* reserve(Index size) {
    if (size > capacity_) {
      // Aligned `new` is several times slower for small blocks, so the pointer is aligned here.
      std::size_t bytes = (static_cast<std::size_t>(size) * sizeof(T)) + (2 * cache_line_size);
      memory_.reset(::operator new(bytes));
      void* start = memory_.get();
      if (bytes >= 4 * huge_page_size) request_huge_pages(start, bytes);
      data_ = static_cast<T*>(std::align(cache_line_size, bytes - cache_line_size, start, bytes));
      capacity_ = size;
    }
    return data_;
  }

  [[nodiscard]] T* data() { return data_; }
  [[nodiscard]] const T* data() const { return data_; }
  T& operator[](Index i) { return data_[i]; }
  const T& operator[](Index i) const { return data_[i]; }

 private:
  static constexpr std::size_t cache_line_size = 64;
  struct Deleter {
    void operator()(void* memory) const { ::operator delete(memory); }
  };

  std::unique_ptr<void, Deleter> memory_;
  T* data_ = nullptr;
  Index capacity_ = 0;
};

}  // namespace somite::detail
