// Selection from an array of scores.
#pragma once

#include "kernels/simd.hpp"

namespace somite::detail {
namespace {

/// Per lane, the minimum so far and its first index. Indices below 2^24 are exact as floats.
template <class T>
class RunningArgMin {
 public:
  /// Takes the next vector of values.
  SOMITE_INLINE void update(const Vector<T>& values) {
    indices_ = xsimd::select(values < min_, start_, indices_);
    min_ = xsimd::min(values, min_);
    start_ += static_cast<T>(width_of<T>);
  }

  [[nodiscard]] SOMITE_INLINE ArgMin<T> get_result() const {
    alignas(64) static constexpr std::array<T, 16> lane{0, 1, 2,  3,  4,  5,  6,  7,
                                                        8, 9, 10, 11, 12, 13, 14, 15};
    const T value = xsimd::reduce_min(min_);
    const Vector<T> indices = indices_ + load(lane.data());
    const T index =
        xsimd::reduce_min(xsimd::select(min_ == value, indices, Vector<T>(infinity<T>)));
    return {static_cast<Index>(index), value};
  }

 private:
  Vector<T> min_{infinity<T>};
  Vector<T> indices_{T{0}};
  Vector<T> start_{T{0}};
};

template <class T>
ArgMin<T> find_min(const T* values, Index count) {
  RunningArgMin<T> running;
  for (Index i = 0; i < count; i += width_of<T>) running.update(load(values + i));
  return running.get_result();
}

Index select_candidates(const float* scores, Index count, float limit, std::int32_t* out) {
  Index found_count = 0;
  const auto append = [&](Index first, std::uint64_t bits) {
    for (; bits != 0; bits &= bits - 1)
      out[found_count++] = static_cast<std::int32_t>(first + SOMITE_COUNT_TRAILING_ZEROS(bits));
  };
  Index i = 0;
  // Candidates are rare, so four vectors share one branch.
  for (; i + (4 * width) <= count; i += 4 * width) {
    const auto get = [&](Index v) { return load(scores + i + (v * width)) <= limit; };
    if (!xsimd::any((get(0) | get(1)) | (get(2) | get(3)))) continue;
    append(i, get(0).mask() | (get(1).mask() << width) | (get(2).mask() << (2 * width)) |
                  (get(3).mask() << (3 * width)));
  }
  for (; i < count; i += width) append(i, (load(scores + i) <= limit).mask());
  return found_count;
}

}  // namespace
}  // namespace somite::detail
