// The error bound of the float16 filter.
//
// After centering and scaling, let x be a row and w a unit, X and W their float16 roundings,
// e >= |x - X| and f >= |w - W| the measured residuals, R >= every |w|, and u = 2^-24.
//
// 1. The filter computes score = X.W - |W|^2 / 2, so q = |X|^2 - 2 score estimates |X - W|^2.
//    PTX does not specify how an MMA rounds. ASSUMPTION: products are exact, and each block of at
//    least 8 products is aligned with the accumulator to the largest exponent, truncated to at
//    least 24 bits, added, and truncated again. That is at most 18 truncations per m16n8k16, each
//    under 2u |X||W|. The tests and the first-use check exercise this. With g = 36u * (MMAs per
//    score),
//        |q - |X - W|^2| <= B = 2g (1 + g) |X||W| + 16u (|X| + |W|)^2.
//    The last term covers |X|^2 and |W|^2 (5u), and the evaluation of score, q and the threshold.
// 2. By the triangle inequality, T = |X - w| lies in [sqrt(q - B) - f, sqrt(q + B) + f].
// 3. Let j be the winner and b any unit. From |x - w_j| <= |x - w_b|,
//        T_j <= T_b + 2e, and T_j^2 <= T_b^2 + 2 (x - X).(w_j - w_b) <= T_b^2 + 4eR.
//    So T_j <= limit = U + 2e min(1, R / U) for any U >= T_b.
//
// A unit whose lower bound (2) exceeds any unit's limit (3) is not the winner. |W| and f are
// maxima over a group of 64 units, so a distant unit widens the bound of its own group alone.
// rounding_margin covers the float32 evaluation of (2) and (3), and the rounding of the float64
// distances that define the winner. A value beyond float16's range is clamped: its residual is
// then large or infinite, and the bound excludes nothing.
#pragma once

#include "platform.cuh"

namespace somite::detail::cuda {

constexpr float unit_roundoff = 0x1p-24f;
constexpr float mma_error = 36 * unit_roundoff;
constexpr float rounding_margin = 16 * unit_roundoff;

struct alignas(8) VectorNorms {
  float squared_norm;  // |X|^2
  float residual;      // e
};

struct alignas(8) GroupNorms {
  float norm;      // The maximum of |W|.
  float residual;  // The maximum of f.
};

// The bounds for one row. `score` is the highest score in the group.
class RowBounds {
 public:
  RowBounds() = default;
  __device__ RowBounds(VectorNorms row, float max_unit_norm, int step_count)
      : row_(row),
        norm_(approximate_sqrt(row.squared_norm) * (1 + rounding_margin)),
        max_unit_norm_(max_unit_norm),
        product_error_(2 * step_count * mma_error * (1 + step_count * mma_error)) {}

  __device__ float compute_lower_bound(float score, GroupNorms group) const {
    const float squared = row_.squared_norm - 2 * score - compute_squared_error(group);
    return approximate_sqrt(fmaxf(squared, 0)) * (1 - rounding_margin) - group.residual;
  }

  __device__ float compute_limit(float score, GroupNorms group) const {
    const float squared = row_.squared_norm - 2 * score + compute_squared_error(group);
    const float upper = approximate_sqrt(fmaxf(squared, 0)) + group.residual;
    // fminf returns 1 where the quotient is infinity / infinity.
    const float ratio = fminf(1, __fdividef(max_unit_norm_, upper));
    return (upper + 2 * row_.residual * ratio) * (1 + rounding_margin);
  }

  // The lowest score that the winner can have, if it is in this group.
  __device__ float compute_threshold(float score, GroupNorms group) const {
    const float distance = compute_limit(score, group) + group.residual;
    return (row_.squared_norm - distance * distance - compute_squared_error(group)) / 2;
  }

 private:
  __device__ float compute_squared_error(GroupNorms group) const {
    const float sum = norm_ + group.norm;
    return product_error_ * norm_ * group.norm + rounding_margin * sum * sum;
  }

  VectorNorms row_;
  float norm_, max_unit_norm_, product_error_;
};

}  // namespace somite::detail::cuda
