// Sums of rows in float64: per unit for the batch rule, and per column for the survey.
#pragma once

#include <cstring>

#include "kernels/simd.hpp"

namespace somite::detail {
namespace {

SOMITE_INLINE void store_doubles(double value, double* out) { *out = value; }
SOMITE_INLINE void store_doubles(const Vector<double>& values, double* out) {
  values.store_unaligned(out);
}

/// Adds `height` rows, and prefetches the same number of `later_rows`. The results do
/// not depend on `height`, nor on `skip_nan` for a row without NaN.
template <Index height, bool has_one_unit, bool skip_nan, class T, class Unit>
SOMITE_INLINE void add_unit_rows(const RowSumArguments& args, SummedRow* rows,
                                 const SummedRow* later_rows) {
  using V = Vector<double>;
  const Index columns = args.columns;
  const auto* const units = static_cast<const Unit*>(args.codebook);
  std::array<Index, height> offsets;
  std::array<const T*, height> values, later_values;
  std::array<double, height> weights, squares{}, counts{};
  SOMITE_UNROLL for (Index i = 0; i < height; ++i) {
    values[i] = static_cast<const T*>(rows[i].values);
    later_values[i] = static_cast<const T*>(later_rows[i].values) + (later_rows == rows ? 256 : 0);
    weights[i] = rows[i].weight;
    offsets[i] = rows[has_one_unit ? 0 : i].unit * columns;
  }
  // `Value` is a vector or, for the last columns, a scalar. NOLINTBEGIN(misc-unused-parameters)
  const auto add_columns = [&]<class Value>(
                               Index c, std::array<Value, height>& row_squares,
                               std::array<Value, height>& row_counts) SOMITE_INLINE_LAMBDA {
    const auto load_value = [c](const auto* source) -> Value {
      if constexpr (std::is_same_v<Value, double>) {
        return source[c];
      } else {
        return load_as<double>(source + c);
      }
    };
    const Value zero(0.0);
    const Value origin = load_value(args.origin);
    const Value scale = units ? load_value(args.scale) : zero;
    Value center = zero, sum = zero, weight_sum = zero;
    SOMITE_UNROLL for (Index i = 0; i < height; ++i) {
      if (i == 0 || !has_one_unit) {
        if (units) center = load_value(units + offsets[i]);
        sum = load_value(args.sums + offsets[i]);
        if constexpr (skip_nan) weight_sum = load_value(args.column_weights + offsets[i]);
      }
      if (c == 0 || !std::is_same_v<Value, double>) SOMITE_PREFETCH(later_values[i] + c);
      const Value value = load_value(values[i]);
      const auto mask_nan = [&](const Value& term) -> Value {
        if constexpr (skip_nan)
          return xsimd::select(value == value, term, zero);  // NOLINT(misc-redundant-expression)
        return term;
      };
      sum += mask_nan((value - origin) * weights[i]);
      const Value difference = mask_nan((value - center) * scale);
      row_squares[i] += difference * difference;
      if constexpr (skip_nan) {
        weight_sum += mask_nan(Value(weights[i]));
        row_counts[i] += mask_nan(Value(1.0));
      }
      if (i + 1 < height && has_one_unit) continue;
      store_doubles(sum, args.sums + offsets[i] + c);
      if constexpr (skip_nan) store_doubles(weight_sum, args.column_weights + offsets[i] + c);
    }
  };  // NOLINTEND(misc-unused-parameters): only `skip_nan` uses `row_counts`.
  Index c = 0;
  if (columns >= width_of<double>) {
    std::array<V, height> vector_squares, vector_counts;
    SOMITE_UNROLL for (Index i = 0; i < height; ++i) vector_squares[i] = vector_counts[i] = V(0.0);
    for (; c + width_of<double> <= columns; c += width_of<double>)
      add_columns(c, vector_squares, vector_counts);
    SOMITE_UNROLL for (Index i = 0; i < height; ++i) {
      squares[i] = xsimd::reduce_add(vector_squares[i]);
      if constexpr (skip_nan) counts[i] = xsimd::reduce_add(vector_counts[i]);
    }
  }
  for (; c < columns; ++c) add_columns(c, squares, counts);
  SOMITE_UNROLL for (Index i = 0; i < height; ++i) {
    if (units) rows[i].distance = squares[i];
    if constexpr (skip_nan) rows[i].non_nan_count = static_cast<Index>(counts[i]);
  }
}

template <bool skip_nan, class T, class Unit>
void add_rows_as(const RowSumArguments args, SummedRow* rows, Index count) {
  constexpr Index height = 4;
  // A long row prefetches its own later columns.
  const Index prefetch_distance = args.columns > 2048 ? 0 : args.columns > 128 ? height : 16;
  const bool uses_groups = args.columns >= 32;
  for (Index i = 0; i < count;) {
    const Index unit = rows[i].unit;
    const Index later = min_index(i + prefetch_distance, count - height);
    if (uses_groups && i + height <= count && rows[i + 3].unit == unit &&
        rows[i + 2].unit == unit && rows[i + 1].unit == unit) {
      add_unit_rows<height, true, skip_nan, T, Unit>(args, rows + i, rows + later);
      i += height;
    } else if (!skip_nan && args.columns <= 64 && i + height <= count) {
      // Short rows share the loop, and their latencies overlap.
      add_unit_rows<height, false, false, T, Unit>(args, rows + i, rows + later);
      i += height;
    } else {
      add_unit_rows<1, true, skip_nan, T, Unit>(args, rows + i,
                                                rows + min_index(i + prefetch_distance, count - 1));
      ++i;
    }
  }
}

template <class T>
void add_rows(const RowSumArguments& args, SummedRow* rows, Index count) {
  if (args.column_weights) {
    (args.is_codebook_f64 ? add_rows_as<true, T, double> : add_rows_as<true, T, float>)(args, rows,
                                                                                        count);
  } else {
    (args.is_codebook_f64 ? add_rows_as<false, T, double>
                          : add_rows_as<false, T, float>)(args, rows, count);
  }
}

template <class T>
Index count_non_nan(const T* values, Index count) {
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  Index non_nan_count = 0;
  Bits infinite = 0;
  for (Index c = 0; c < count; ++c) {
    const T magnitude = values[c] < 0 ? -values[c] : values[c];
    non_nan_count += static_cast<Index>(magnitude < infinity<T>);
    infinite |= static_cast<Bits>(magnitude == infinity<T>);
  }
  return infinite != 0 ? -1 : non_nan_count;
}

template <class T>
void remove_mean(T* values, Index count) {
  const T first = values[0];
  std::array<T, 16> totals{};  // The same order of sums at every width.
  Index c = 0;
  for (; c + 16 <= count; c += 16) {
    for (Index i = 0; i < 16; ++i) totals[i] += values[c + i] - first;
  }
  T total = 0;
  for (const T part : totals) total += part;
  for (; c < count; ++c) total += values[c] - first;
  const T mean = first + (total / static_cast<T>(count));
  for (c = 0; c < count; ++c) values[c] -= mean;
}

/// The moments of `vectors` adjacent vectors of columns, or with `V = double` of single columns.
/// The mean is summed relative to the minimum, which keeps it finite and a constant column exact.
template <class V, Index vectors, bool skip_nan, class T>
SOMITE_INLINE void compute_slice_moments(const T* rows, Index stride, Index count, Index column,
                                         const double* weights, const MomentsOutput& out) {
  constexpr bool is_scalar = std::is_same_v<V, double>;
  constexpr Index step = is_scalar ? 1 : width_of<double>;
  const auto for_each_value = [&](const auto& body) SOMITE_INLINE_LAMBDA {
    for (Index i = 0; i < count; ++i) {
      const double weight = skip_nan && weights ? weights[i] : 1;
      if (skip_nan && weight == 0) continue;
      SOMITE_UNROLL for (Index v = 0; v < vectors; ++v) {
        const T* const source = rows + (i * stride) + column + (v * step);
        if constexpr (is_scalar) {
          body(v, static_cast<double>(*source), weight);
        } else {
          body(v, load_as<double>(source), V(weight));
        }
      }
    }
  };
  const auto mask_nan = [](const V& value, const V& term) SOMITE_INLINE_LAMBDA {
    if constexpr (skip_nan)
      return xsimd::select(value == value, term, V(0.0));  // NOLINT(misc-redundant-expression)
    return term;
  };
  std::array<V, vectors> low, high, total, mean, squares;
  SOMITE_UNROLL for (Index v = 0; v < vectors; ++v) {
    low[v] = V(infinity<double>);
    high[v] = V(-infinity<double>);
    total[v] = V(skip_nan ? 0.0 : static_cast<double>(count));
    mean[v] = squares[v] = V(0.0);
  }
  // The next block if it fits in the cache, and otherwise later columns of this one.
  const Index prefetch_offset = count * stride <= (1 << 16) ? count * stride : 128;
  for (Index i = 0; vectors == 4 && stride >= 128 && i < count; ++i) {
    for (Index c = 0; c < vectors * step; c += 64 / Index{sizeof(T)})
      SOMITE_PREFETCH(rows + (i * stride) + column + c + prefetch_offset, 0, 2);
  }
  for_each_value([&](Index v, const V& value, const V& weight) {
    if constexpr (skip_nan || is_scalar) {
      low[v] = xsimd::select(value < low[v], value, low[v]);
      high[v] = xsimd::select(value > high[v], value, high[v]);
    } else {
      low[v] = xsimd::min(value, low[v]);
      high[v] = xsimd::max(value, high[v]);
    }
    if constexpr (skip_nan) total[v] += mask_nan(value, weight);
  });
  for_each_value([&](Index v, const V& value, const V& weight) {
    mean[v] += mask_nan(value, (value - low[v]) * weight);
  });
  SOMITE_UNROLL for (Index v = 0; v < vectors; ++v) mean[v] = low[v] + (mean[v] / total[v]);
  for_each_value([&](Index v, const V& value, const V& weight) {
    squares[v] += mask_nan(value, (value - mean[v]) * (value - mean[v]) * weight);
  });
  const auto store = [&](const std::array<V, vectors>& values, double* destination) {
    std::memcpy(destination + column, values.data(), sizeof(values));
  };
  store(total, out.weight);
  store(mean, out.mean);
  store(squares, out.squares);
  store(low, out.min);
  store(high, out.max);
}

template <bool skip_nan, class T>
void compute_block_moments(const T* rows, Index stride, Index count, Index columns,
                           const double* weights, const MomentsOutput& out) {
  constexpr Index step = width_of<double>;
  Index c = 0;
  for (; c + (4 * step) <= columns; c += 4 * step)
    compute_slice_moments<Vector<double>, 4, skip_nan>(rows, stride, count, c, weights, out);
  for (; c + step <= columns; c += step)
    compute_slice_moments<Vector<double>, 1, skip_nan>(rows, stride, count, c, weights, out);
  for (; c + 2 <= columns; c += 2)
    compute_slice_moments<double, 2, skip_nan>(rows, stride, count, c, weights, out);
  if (c < columns) compute_slice_moments<double, 1, skip_nan>(rows, stride, count, c, weights, out);
}

template <class T>
void compute_moments(const T* rows, Index stride, Index count, Index columns, const double* weights,
                     bool skip_nan, const MomentsOutput& out) {
  (skip_nan ? compute_block_moments<true, T>
            : compute_block_moments<false, T>)(rows, stride, count, columns, weights, out);
}

template <class T>
void multiply_sparse_row(const T* matrix, Index matrix_width, const Index* indices, const T* values,
                         Index count, T* out) {
  constexpr Index step = width_of<T>;
  for (Index j = 0; j < matrix_width; j += step) Vector<T>(T{0}).store_unaligned(out + j);
  // Four matrix rows at a time, each read sequentially, which the hardware prefetcher follows.
  for (Index first = 0; first < count; first += 4) {
    std::array<const T*, 4> rows;
    std::array<Vector<T>, 4> factors;
    SOMITE_UNROLL for (Index i = 0; i < 4; ++i) {
      const Index j = min_index(first + i, count - 1);
      rows[i] = matrix + (indices[j] * matrix_width);
      factors[i] = Vector<T>(first + i < count ? values[j] : 0);
      SOMITE_PREFETCH(matrix + (indices[min_index(j + 4, count - 1)] * matrix_width));
    }
    for (Index j = 0; j < matrix_width; j += step) {
      Vector<T> total = load(out + j);
      SOMITE_UNROLL for (Index i = 0; i < 4; ++i) total =
          xsimd::fma(factors[i], load(rows[i] + j), total);
      total.store_unaligned(out + j);
    }
  }
}

}  // namespace
}  // namespace somite::detail
