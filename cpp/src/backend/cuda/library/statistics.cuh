// The passes over the rows that precede training: moments, the covariance product for the PCA
// initialization, and the sampler's distances. Each sum has an order fixed by the sizes alone.
#pragma once

#include "vectors.cuh"

namespace somite::detail::cuda {

/// The covariance product is computed for this many axes per thread.
constexpr int axes_per_thread = 8;
struct alignas(16) AxisSums {
  double values[axes_per_thread];
};

__device__ inline void merge_values(AxisSums& total, const AxisSums& other) {
#pragma unroll
  for (int axis = 0; axis < axes_per_thread; ++axis) total.values[axis] += other.values[axis];
}

/// Chan's formula for the squared deviations. A total of weight 0 is empty.
__device__ inline void merge_values(ColumnMoments& total, const ColumnMoments& other) {
  if (other.weight == 0) return;
  if (total.weight == 0) {
    total = other;
    return;
  }
  const double weight = total.weight + other.weight, difference = other.mean - total.mean;
  const double fraction = other.weight / weight;
  total = {weight, total.mean + difference * fraction,
           total.squares + other.squares + difference * difference * total.weight * fraction,
           fmin(total.min, other.min), fmax(total.max, other.max)};
}

template <class T>
struct MomentTerms {
  Vectors rows;
  BlockStatus* status;
  __device__ ColumnMoments get_term(Index row, int column) const {
    const double value = rows.get_vector<T>(row)[column];
    if (!isfinite(value)) status->has_invalid_row = 1;
    return {rows.get_weight(row), value, 0, value, value};
  }
};

/// Term `column * part_count + part` is the centered value times that part of the row's projection.
template <class T>
struct CovarianceTerms {
  Vectors rows;
  const double *mean, *factor;
  const AxisSums* projections;
  int part_count;
  __device__ AxisSums get_term(Index row, int term) const {
    const int column = term / part_count;
    const double value = (rows.get_vector<T>(row)[column] - mean[column]) * factor[column];
    AxisSums sums = projections[row * part_count + term % part_count];
#pragma unroll
    for (int axis = 0; axis < axes_per_thread; ++axis) sums.values[axis] *= value;
    return sums;
  }
};

template <class Value>
struct StoredTerms {
  const Value* values;
  int width;
  __device__ Value get_term(Index row, int column) const { return values[row * width + column]; }
};

/// One thread per slice and column. Slice `s` has the rows that equal `s` modulo `slice_count`.
template <class Value, class Terms>
__global__ void reduce_slices(Terms terms, Index row_count, int width, Index slice_count,
                              Value* __restrict__ out) {
  const Index slice = get_thread_index() / width;
  const auto column = static_cast<int>(get_thread_index() - slice * width);
  if (slice >= slice_count) return;
  Value total{};
#pragma unroll 4
  for (Index row = slice; row < row_count; row += slice_count)
    merge_values(total, terms.get_term(row, column));
  out[get_thread_index()] = total;
}

/// Merges a table of terms over its rows. Returns `width` values in `scratch`.
template <class Value, class Terms>
const Value* reduce_columns(const Terms& terms, Index row_count, int width, Array<char>& scratch) {
  constexpr Index fan_in = 16, max_thread_count = 1 << 18;
  Index slice_count = std::min(ceil_div(row_count, fan_in), ceil_div(max_thread_count, width));
  auto* out = reinterpret_cast<Value*>(scratch.reserve(2 * slice_count * width * sizeof(Value)));
  launch_threads(reduce_slices<Value, Terms>, slice_count * width, terms, row_count, width,
                 slice_count, out);
  for (; slice_count > 1; slice_count = ceil_div(slice_count, fan_in)) {
    const StoredTerms<Value> stored{out, width};
    out += slice_count * width;
    launch_threads(reduce_slices<Value, StoredTerms<Value>>, ceil_div(slice_count, fan_in) * width,
                   stored, slice_count, width, ceil_div(slice_count, fan_in), out);
  }
  return out;
}

/// Writes each centered row times `axes` (null: the identity) and its weight. One thread per value.
template <class T>
__global__ void project_rows(CovarianceTerms<T> terms, const double* axes, int axis_count,
                             double* __restrict__ out) {
  const int width = terms.part_count * axes_per_thread;
  const Index row = get_thread_index() / width;
  const auto axis = static_cast<int>(get_thread_index() - row * width);
  if (row >= terms.rows.count) return;
  const T* const values = terms.rows.template get_vector<T>(row);
  const auto center_value = [&](int column) {
    return (values[column] - terms.mean[column]) * terms.factor[column];
  };
  double sum = 0;
  if (axis < axis_count && axes == nullptr) {
    sum = center_value(axis);
  } else if (axis < axis_count) {
#pragma unroll 8
    for (int column = 0; column < terms.rows.column_count; ++column)
      sum = fma(center_value(column), axes[column * axis_count + axis], sum);
  }
  out[get_thread_index()] = sum * terms.rows.get_weight(row);
}

/// 8 lanes per row.
template <class T>
__global__ void measure_point(Vectors rows, const double* point, const double* scale, double* out) {
  const auto index = static_cast<int>(get_thread_index() / 8), row = min(index, rows.count - 1);
  const double distance =
      sum_squared_differences(rows.get_vector<T>(row), point, scale, rows.column_count);
  if (threadIdx.x % 8 == 0 && index == row) out[row] = distance;
}

}  // namespace somite::detail::cuda
