// Centers and scales vectors, rounds them to float16, and measures the rounding residuals.
//
// The output is in MMA fragment order, [group of 64 vectors][step of 16 columns][fragment of 16
// vectors][lane], 16 bytes a lane. So the filter needs neither ldmatrix nor a swizzle.
#pragma once

#include "bounds.cuh"
#include "vectors.cuh"

namespace somite::detail::cuda {

constexpr int group_size = 64;
constexpr int step_elements = 128;  // The uint4 elements in one step of one group.

/// Maps a value to `(value - center) * factor`, where `factor` is the column's scale times one
/// power of two. It affects only the speed of the search. Both arrays have the type of the vectors,
/// and are zero from the last column to the end of its step.
struct AffineTransform {
  void *center, *factor;
};

/// For non-negative values, the integer order of the bits is the numerical order.
__device__ inline void update_maximum(float* maximum, float value) {
  atomicMax(reinterpret_cast<unsigned*>(maximum), __float_as_uint(value));
}

template <class T>
struct alignas(16) ColumnQuad {
  T values[4];
};

/// Loads the 4 values from `column` on, with zeros beyond `column_count`.
template <bool is_aligned, class T>
__device__ ColumnQuad<T> load_columns(const T* vector, int column, int column_count) {
  ColumnQuad<T> quad{};
  if constexpr (is_aligned) {
    if (column < column_count) quad = *reinterpret_cast<const ColumnQuad<T>*>(vector + column);
  } else {
#pragma unroll
    for (int index = 0; index < 4; ++index)
      if (column + index < column_count) quad.values[index] = vector[column + index];
  }
  return quad;
}

/// The maxima over a codebook. Zero before each use.
struct CodebookExtent {
  unsigned spread_exponent;  ///< Of the scaled deviations from the center, plus `exponent_bias`.
  float max_norm;            ///< R.
};
constexpr int exponent_bias = 2048;

/// One warp per column: a trimmed mean of 32 units, so that an outlier does not move the center.
template <class T>
__global__ void estimate_center(Vectors units, const double* scale, AffineTransform transform,
                                CodebookExtent* extent) {
  constexpr int trim_count = 2;
  const Index column = get_thread_index() / 32;
  const int lane = threadIdx.x % 32;
  if (column >= units.column_count) return;
  // A golden-ratio sequence: a constant stride could sample a single column of the grid.
  const T value = units.get_vector<T>((lane * 0x9e3779b9u) * Index{units.count} >> 32)[column];
  int rank = 0;
  for (int source = 0; source < 32; ++source) {
    const T other = __shfl_sync(all_lanes, value, source);
    rank += other < value || (other == value && source < lane);
  }
  const bool is_retained = rank >= trim_count && rank < 32 - trim_count;
  double center = is_retained ? static_cast<double>(value) / (32 - 2 * trim_count) : 0;
  for (int offset = 1; offset < 32; offset *= 2)
    center += __shfl_xor_sync(all_lanes, center, offset);
  if (lane == 0) static_cast<T*>(transform.center)[column] = static_cast<T>(center);
  const double spread = fmin(fabs(value - center) * scale[column], 1e308);
  if ((rank == trim_count || rank == 31 - trim_count) && spread > 0)
    atomicMax(&extent->spread_exponent, static_cast<unsigned>(ilogb(spread) + exponent_bias));
}

/// Maps the spread to [4, 8), so that float16 holds 8,000 times that deviation. A factor that is
/// not normal has no relative error bound: it becomes NaN, with which no bound excludes a unit.
template <class T>
__global__ void compute_factors(const double* scale, int column_count, int padded_count,
                                const CodebookExtent* extent, AffineTransform transform) {
  const Index column = get_thread_index();
  if (column >= padded_count) return;
  const auto exponent = static_cast<int>(extent->spread_exponent);
  T factor = 0;
  if (column >= column_count) {
    static_cast<T*>(transform.center)[column] = 0;
  } else if (scale[column] != 0) {
    factor = static_cast<T>(ldexp(scale[column], exponent ? 2 + exponent_bias - exponent : 0));
    if (factor < (sizeof(T) == 4 ? 0x1p-126 : 0x1p-1022)) factor = NAN;
  }
  static_cast<T*>(transform.factor)[column] = factor;
}

// Subnormal results become zero, because the assumption in bounds.cuh is about normal operands.
__device__ inline float clamp_to_half(float value) {
  return fabsf(value) < 0x1p-14f ? 0 : fminf(fmaxf(value, -65504.f), 65504.f);
}

/// Packs one vector, on 4 consecutive lanes.
template <class T, bool is_aligned>
class VectorPacker {
 public:
  VectorPacker() = default;
  /// An `index` beyond the last vector repeats it.
  __device__ VectorPacker(const Vectors& vectors, int index)
      : index_(min(index, vectors.count - 1)) {}

  /// Returns this lane's 4 of the step's 16 values.
  __device__ uint2 pack_step(const Vectors& vectors, AffineTransform transform, int step) {
    const int column = step * 16 + threadIdx.x % 4 * 4;
    const auto center = static_cast<const ColumnQuad<T>*>(transform.center)[column / 4];
    const auto factor = static_cast<const ColumnQuad<T>*>(transform.factor)[column / 4];
    const ColumnQuad<T> quad =
        load_columns<is_aligned>(vectors.get_vector<T>(index_), column, vectors.column_count);
    const auto transform_value = [&](int index) {
      return static_cast<float>((quad.values[index] - center.values[index]) * factor.values[index]);
    };
    float partial_norm = 0;
    const auto round_pair = [&](int index) {
      float low = transform_value(index), high = transform_value(index + 1);
      const unsigned pair = pack_halves(clamp_to_half(low), clamp_to_half(high));
      const float2 rounded = unpack_halves(pair);
      partial_norm += fmaf(rounded.x, rounded.x, rounded.y * rounded.y);
      low -= rounded.x;
      high -= rounded.y;
      squared_residual_ += fmaf(low, low, high * high);
      return pair;
    };
    const uint2 bits{round_pair(0), round_pair(2)};
    squared_norm_ += partial_norm;
    return bits;
  }

  /// Call once, after the last step. All 4 lanes receive the result.
  __device__ VectorNorms reduce_norms(const Vectors& vectors, int step_count, BlockStatus* status) {
    for (int offset = 1; offset < 4; offset *= 2) {
      squared_norm_ += __shfl_xor_sync(all_lanes, squared_norm_, offset);
      squared_residual_ += __shfl_xor_sync(all_lanes, squared_residual_, offset);
    }
    const auto squared_norm = static_cast<float>(squared_norm_);
    // The additions cover the rounding of the sum, the transform's three roundings, and underflow.
    const float residual =
        approximate_sqrt(squared_residual_) * (1 + (2 * step_count + 20) * unit_roundoff) +
        4 * unit_roundoff * approximate_sqrt(squared_norm) + 0x1p-40f;
    // The distance to a vector of zero norm is not Euclidean.
    if (residual < INFINITY && !vectors.has_zero_norm(index_)) return {squared_norm, residual};
#pragma unroll 1
    for (int column = threadIdx.x % 4; column < vectors.column_count; column += 4)
      if (!isfinite(vectors.get_vector<T>(index_)[column])) status->has_invalid_row = 1;
    return {squared_norm, INFINITY};
  }

 private:
  int index_;
  float squared_residual_ = 0;
  double squared_norm_ = 0;
};

/// One warp per fragment.
template <class T, bool is_aligned>
__global__ void pack_vectors(Vectors vectors, bool are_units, int step_count,
                             AffineTransform transform, uint4* __restrict__ packed,
                             VectorNorms* __restrict__ norms, BlockStatus* status) {
  const Index group = get_thread_index() / step_elements;
  const int fragment = threadIdx.x / 32 % 4, quad = threadIdx.x % 32 / 4;
  int indices[2];
  VectorPacker<T, is_aligned> packers[2];
  for (int half = 0; half < 2; ++half) {
    // Units are permuted so that each lane of the filter holds the scores of 16 consecutive units.
    indices[half] = static_cast<int>(group) * group_size +
                    (are_units ? quad / 2 * 16 + fragment * 4 + half * 2 + quad % 2
                               : fragment * 16 + half * 8 + quad);
    packers[half] = {vectors, indices[half]};
  }
#pragma unroll 2
  for (int step = 0; step < step_count; ++step) {
    const uint2 low = packers[0].pack_step(vectors, transform, step);
    const uint2 high = packers[1].pack_step(vectors, transform, step);
    packed[(group * step_count + step) * step_elements + threadIdx.x % step_elements] =
        are_units ? uint4{low.x, low.y, high.x, high.y} : uint4{low.x, high.x, low.y, high.y};
  }
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const VectorNorms result = packers[half].reduce_norms(vectors, step_count, status);
    if (threadIdx.x % 4 == 0) norms[indices[half]] = result;
  }
}

// One warp per group of units.
static __global__ void summarize_groups(const VectorNorms* unit_norms, int group_count,
                                        float* biases, GroupNorms* groups, CodebookExtent* extent) {
  const Index group = get_thread_index() / 32;
  if (group >= group_count) return;
  float squared_norm = 0, residual = 0;
  for (int offset = threadIdx.x % 32; offset < group_size; offset += 32) {
    const VectorNorms unit = unit_norms[group * group_size + offset];
    biases[group * group_size + offset] = -unit.squared_norm / 2;
    squared_norm = fmaxf(squared_norm, unit.squared_norm);
    residual = fmaxf(residual, unit.residual);
  }
  for (int offset = 1; offset < 32; offset *= 2) {
    squared_norm = fmaxf(squared_norm, __shfl_xor_sync(all_lanes, squared_norm, offset));
    residual = fmaxf(residual, __shfl_xor_sync(all_lanes, residual, offset));
  }
  if (threadIdx.x % 32 != 0) return;
  const float norm = sqrtf(squared_norm) * (1 + rounding_margin);
  groups[group] = {norm, residual};
  update_maximum(&extent->max_norm, (norm + residual) * (1 + rounding_margin));
}

}  // namespace somite::detail::cuda
