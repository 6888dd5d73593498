// The affine transform of rows into the filters' float32 coordinates.
#pragma once

#include <cmath>

#include "kernels/transpose.hpp"

namespace somite::detail {
namespace {

template <class T>
SOMITE_INLINE Floats transform_vector(const T* row, const T* center, const T* factor) {
  if constexpr (std::is_same_v<T, float>) {
    return (load(row) - load(center)) * load(factor);
  } else {
    alignas(64) std::array<float, width> values;
    for (Index i = 0; i < width; ++i)
      values[i] = static_cast<float>((row[i] - center[i]) * factor[i]);
    return Floats::load_aligned(values.data());
  }
}

#if XSIMD_WITH_AVX512F
/// Reads only the columns in `mask`, and returns 0 for the others.
template <class T>
SOMITE_INLINE Floats transform_masked(const T* row, const T* center, const T* factor,
                                      __mmask16 mask) {
  if constexpr (std::is_same_v<T, float>) {
    const auto read = [&](const T* values) { return Floats(_mm512_maskz_loadu_ps(mask, values)); };
    return (read(row) - read(center)) * read(factor);
  } else {
    const auto transform_half = [&](int first) {
      const auto read = [&](const T* values) {
        return Vector<T>(
            _mm512_maskz_loadu_pd(static_cast<__mmask8>(mask >> first), values + first));
      };
      return _mm512_cvtpd_ps((read(row) - read(center)) * read(factor));
    };
    return _mm512_insertf32x8(_mm512_castps256_ps512(transform_half(0)), transform_half(8), 1);
  }
}
#endif

template <class T>
float transform_row(const T* row, const AffineTransformView<T>& transform, float* out) {
  const T* const center = transform.center;
  const T* const factor = transform.factor;
  const Index columns = transform.columns;
  const auto add_vector = [&](Floats& total, Index c) {
    const Floats values = transform_vector(row + c, center + c, factor + c);
    values.store_unaligned(out + c);
    total = xsimd::fma(values, values, total);
  };
  Floats squares(0.0F), odd_squares(0.0F);
  Index c = 0;
  for (; c + (2 * width) <= columns; c += 2 * width) {
    add_vector(squares, c);
    add_vector(odd_squares, c + width);
  }
  for (; c + width <= columns; c += width) add_vector(squares, c);
  squares += odd_squares;
#if XSIMD_WITH_AVX512F
  if (c < transform.columns) {
    const auto mask = static_cast<__mmask16>((1U << (transform.columns - c)) - 1);
    const Floats values =
        transform_masked(row + c, transform.center + c, transform.factor + c, mask);
    _mm512_mask_storeu_ps(out + c, mask, values);
    return xsimd::reduce_add(xsimd::fma(values, values, squares));
  }
#endif
  float total = xsimd::reduce_add(squares);
  for (; c < transform.columns; ++c) {
    out[c] = static_cast<float>((row[c] - transform.center[c]) * transform.factor[c]);
    total += out[c] * out[c];
  }
  return total;
}

/// Each term is rounded 7 times, and then passes at most `columns / 16 + 24` additions.
template <Index height, class T, class Unit>
SOMITE_NOINLINE void compute_approximate_batch(const T* row, const void* const* unit_values,
                                               const T* factor, Index factor_stride, Index columns,
                                               float* out) {
  constexpr Index step = width_of<T>;
  constexpr Index part_count = height == 1 || width == 4 ? 4 : 2;
  std::array<const Unit*, height> units;
  std::array<std::array<Vector<T>, part_count>, height> totals;
  SOMITE_UNROLL for (Index i = 0; i < height; ++i) {
    units[i] = static_cast<const Unit*>(unit_values[i]);
    SOMITE_UNROLL for (Vector<T>& total : totals[i]) total = Vector<T>(T{0});
  }
  const auto add = [&](Index part, Index c, Index skip = 0) SOMITE_INLINE_LAMBDA {
    const Vector<T> values = load(row + c), factors = load(factor + (c * factor_stride));
    SOMITE_UNROLL for (Index i = 0; i < height; ++i) {
      Vector<T> difference = (values - load_as<T>(units[i] + c)) * factors;
      if (skip > 0)
        difference = xsimd::select(Vector<T>::batch_bool_type::from_mask((1U << skip) - 1),
                                   Vector<T>(T{0}), difference);
      totals[i][part] = xsimd::fma(difference, difference, totals[i][part]);
    }
  };
  Index end = 0;
  for (; end + (part_count * step) <= columns; end += part_count * step) {
    SOMITE_UNROLL for (Index part = 0; part < part_count; ++part) add(part, end + (part * step));
  }
  for (; end + step <= columns; end += step) add(0, end);
  if (end > 0 && end < columns) {  // The last vector overlaps the one before.
    add(1, columns - step, end + step - columns);
    end = columns;
  }
  SOMITE_UNROLL for (Index i = 0; i < height; ++i) {
    Vector<T> parts = totals[i][0] + totals[i][1];
    if constexpr (part_count == 4) parts += totals[i][2] + totals[i][3];
    T total = xsimd::reduce_add(parts);
    for (Index c = end; c < columns; ++c) {
      const T difference = (row[c] - units[i][c]) * factor[c];
      total += difference * difference;
    }
    out[i] = total < T{0x1p110} ? static_cast<float>(total) : infinity<float>;
  }
}

/// The units of a batch share the loads of the row, and their cache misses overlap.
template <class T, class Unit, Index height = 1>
void compute_approximate_distances(const void* row, const void* const* units, Index count,
                                   const void* factor, Index factor_stride, Index columns,
                                   float* out) {
  if constexpr (height < approximate_batch_size) {
    if (count > height)
      return compute_approximate_distances<T, Unit, height + 1>(row, units, count, factor,
                                                                factor_stride, columns, out);
  }
  compute_approximate_batch<height, T, Unit>(static_cast<const T*>(row), units,
                                             static_cast<const T*>(factor), factor_stride, columns,
                                             out);
}

ApproximateSquaredDistances get_approximate_distance(bool row_is_f64, bool unit_is_f64) {
  if (!row_is_f64) return compute_approximate_distances<float, float>;
  return unit_is_f64 ? compute_approximate_distances<double, double>
                     : compute_approximate_distances<double, float>;
}

template <class T>
void transform_query_block(const T* const* rows, const AffineTransformView<T>& transform,
                           float* out) {
  const T* const center = transform.center;
  const T* const factor = transform.factor;
  const Index columns = transform.columns;
  if (columns >= width) {
    return transpose_rows(columns, out, [&](Index lane, Index c) {
      return transform_vector(rows[lane] + c, center + c, factor + c);
    });
  }
#if XSIMD_WITH_AVX512F
  const auto mask = static_cast<__mmask16>((1U << columns) - 1);
  transpose_rows(columns, out, [&](Index lane, Index) {
    return transform_masked(rows[lane], center, factor, mask);
  });
#else
  for (Index c = 0; c < columns; ++c) {
    SOMITE_UNROLL for (Index lane = 0; lane < lanes; ++lane) {
      out[(c * lanes) + lane] = static_cast<float>((rows[lane][c] - center[c]) * factor[c]);
    }
  }
#endif
}

template <class T>
void center_rows(const T* rows, Index stride, Index count,
                 const AffineTransformView<double>& transform, const double* weights,
                 Index prefetch_offset, double* out) {
  const auto [center, factor, columns] = transform;
  for (Index i = 0; i < count; ++i, rows += stride, out += columns) {
    const double root = weights ? std::sqrt(weights[i]) : 1;
    const auto center_value = [&]<class V>(const V& value, const V& origin, const V& multiplier) {
      const V result = (value - origin) * multiplier * root;
      return xsimd::select(result == result, result, V(0.0));  // NOLINT(misc-redundant-expression)
    };
    Index c = 0;
    for (; c + width_of<double> <= columns; c += width_of<double>) {
      SOMITE_PREFETCH(rows + c + prefetch_offset, 0, 2);
      center_value(load_as<double>(rows + c), load(center + c), load(factor + c))
          .store_unaligned(out + c);
    }
    for (; c < columns; ++c)
      out[c] = center_value(static_cast<double>(rows[c]), center[c], factor[c]);
  }
}

}  // namespace
}  // namespace somite::detail
