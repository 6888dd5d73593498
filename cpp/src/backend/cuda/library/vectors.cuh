// Rows and units as the kernels read them, and their exact distances. The float64 arithmetic here
// repeats the CPU's operation for operation, and nothing is fused, so both give the same bits.
#pragma once

#include "platform.cuh"

namespace somite::detail::cuda {

/// Dense float32 or float64 vectors in device memory.
struct Vectors {
  const void* values = nullptr;
  int count = 0, column_count = 0;
  bool is_float64 = false;
  const uint8_t* zero_norm = nullptr;  ///< Set under an angular metric: one flag per vector.
  const double* weights = nullptr;

  template <class T>
  __device__ const T* get_vector(Index index) const {
    return static_cast<const T*>(values) + index * column_count;
  }
  __device__ bool has_zero_norm(Index index) const { return zero_norm && zero_norm[index]; }
  __device__ double get_weight(Index index) const { return weights ? weights[index] : 1; }
};

/// Reset for each block.
struct BlockStatus {
  int has_invalid_row, ambiguous_count;
};

__device__ inline double load_value(const char* address, DType dtype) {
  const auto load = [&](auto zero) { return *reinterpret_cast<const decltype(zero)*>(address); };
  // clang-format off
  switch (dtype) {
    case DType::float16: return unpack_halves(load(uint16_t{})).x;
    case DType::float32: return load(float{});
    case DType::int8: return load(int8_t{});
    case DType::uint8: return load(uint8_t{});
    case DType::int16: return load(int16_t{});
    case DType::uint16: return load(uint16_t{});
    case DType::int32: return load(int32_t{});
    case DType::uint32: return load(uint32_t{});
    case DType::int64: return static_cast<double>(load(int64_t{}));
    case DType::uint64: return static_cast<double>(load(uint64_t{}));
    default: return load(double{});
  }
  // clang-format on
}

template <class T>
__global__ void convert_rows(Rows view, const Index* row_indices, Index row_count, void* out) {
  const Index index = get_thread_index(), row = index / view.columns;
  if (row >= row_count) return;
  const Index offset = (row_indices ? row_indices[row] : row) * view.row_stride +
                       (index - row * view.columns) * view.column_stride;
  static_cast<T*>(out)[index] =
      static_cast<T>(load_value(static_cast<const char*>(view.data) + offset, view.dtype));
}

/// NumPy's pairwise sum of `get_term(column)`, on 8 consecutive lanes: each leaf has up to 128
/// terms and 8 accumulators. The whole warp must call it.
template <class Term>
__device__ double sum_pairwise(int column_count, const Term& get_term) {
  double left_sums[16];
  int right_counts[16], depth = 0;  // A right count of 0: the left sum is complete.
  for (int column = 0, count = column_count;;) {
    for (; count > 128; count = count / 16 * 8) right_counts[depth++] = count - count / 16 * 8;
    const int end = column + count;
    double sum = 0;
#pragma unroll 4
    for (; column + 8 <= end; column += 8) sum += get_term(column + threadIdx.x % 8);
    for (int offset = 1; offset < 8; offset *= 2) sum += __shfl_xor_sync(all_lanes, sum, offset);
#pragma unroll 1
    for (; column < end; ++column) sum += get_term(column);
    while (depth > 0 && right_counts[depth - 1] == 0) sum += left_sums[--depth];
    if (depth == 0) return sum;
    left_sums[depth - 1] = sum;
    count = right_counts[depth - 1];
    right_counts[depth - 1] = 0;
  }
}

template <class Row, class Unit>
__device__ double sum_squared_differences(const Row* row, const Unit* unit, const double* scale,
                                          int column_count) {
  return sum_pairwise(column_count, [&](int column) {
    const double difference = (static_cast<double>(row[column]) - unit[column]) * scale[column];
    return difference * difference;
  });
}

/// See `MetricParameters`. The pointers are null unless rows are centered.
struct Centering {
  const double *direction, *scaled_direction;
  bool is_uniform;

  /// Returns the multiple of `direction` to subtract, on 8 lanes. The whole warp must call it.
  template <class Value>
  __device__ double compute_offset(int column_count, const Value& get_value) const {
    double first = get_value(0), total = 0, total_weight = 0;
    int column = 0;
    if (is_uniform) {  // The CPU has 16 accumulators, which it adds in order.
      double totals[2] = {};
      for (; column + 16 <= column_count; column += 16) {
        for (int half = 0; half < 2; ++half)
          totals[half] += get_value(column + 8 * half + threadIdx.x % 8) - first;
      }
#pragma unroll
      for (int index = 0; index < 16; ++index)
        total += __shfl_sync(all_lanes, totals[index / 8], index % 8, 8);
      total_weight = column;
    }
    for (; column < column_count; ++column) {
      const double weight = scaled_direction[column] * scaled_direction[column];
      if (weight == 0) continue;
      const double value = get_value(column) / direction[column];
      if (total_weight == 0) first = value;
      total += weight * (value - first);
      total_weight += weight;
    }
    return total_weight > 0 ? first + total / total_weight : 0;
  }
};

/// In place, on 8 lanes per vector. Lanes beyond the last vector write nothing.
static __global__ void normalize_vectors(Vectors vectors, const double* scale, Centering centering,
                                         bool is_training, BlockStatus* status) {
  const Index index = get_thread_index() / 8;
  const int lane = threadIdx.x % 8;
  const int column_count = vectors.column_count,
            own_count = index < vectors.count ? column_count : 0;
  auto* const values = const_cast<double*>(vectors.get_vector<double>(own_count ? index : 0));
  const auto get_value = [&](int column) { return own_count ? values[column] : 0; };
  const auto transform_values = [&](const auto& transform) {
    __syncwarp();
    for (int column = lane; column < own_count; column += 8)
      values[column] = transform(values[column], column);
    __syncwarp();
  };
  const auto sum_squares = [&] {
    return sum_pairwise(column_count, [&](int column) {
      const double value = get_value(column) * scale[column];
      return value * value;
    });
  };
  if (centering.direction != nullptr) {
    const double offset = centering.compute_offset(column_count, get_value);
    transform_values(
        [&](double value, int column) { return value - offset * centering.direction[column]; });
  }
  double squares = sum_squares();
  if (const bool is_out_of_range = !(squares > 1e-280 && squares < 1e280);
      __any_sync(all_lanes, is_out_of_range)) {
    double largest = 0;
    for (int column = 0; column < own_count; ++column)
      largest = fmax(largest, fabs(values[column] * scale[column]));
    const double divisor = is_out_of_range && largest > 0 ? largest : 1;
    transform_values([&](double value, int) { return value / divisor; });
    squares = sum_squares();
  }
  const double factor = squares == 0 ? 1 : 1 / sqrt(squares);
  transform_values([&](double value, int) { return value * factor; });
  if (lane != 0 || own_count == 0) return;
  const_cast<uint8_t*>(vectors.zero_norm)[index] = squares == 0;
  if (squares == 0 && is_training && vectors.get_weight(index) > 0) status->has_invalid_row = 1;
}

/// Owns the memory of vectors that cannot be read in place.
struct VectorStorage {
  Array<char> values;
  Array<uint8_t> zero_norm;
};

}  // namespace somite::detail::cuda
