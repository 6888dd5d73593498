// The register-tiled product: every row of `a` against every column of `b`, by `dot` or
// `squared_l2`.
#pragma once

#include "kernels/simd.hpp"

namespace somite::detail {
namespace {

/// `height` rows by `vectors` vectors of the result, kept in registers for the whole depth.
/// The first `skip` lanes are already computed and are not changed.
template <Reduction reduction, Index height, Index vectors, class T>
SOMITE_INLINE void multiply_tile(const ProductArguments<T>& p, Index row, Index column,
                                 Index skip = 0) {
  using V = Vector<T>;
  constexpr Index step = width_of<T>;
  std::array<std::array<V, vectors>, height> totals;
  SOMITE_UNROLL for (auto& line : totals) { SOMITE_UNROLL for (V& total : line) total = V(T{0}); }
  const Index row_stride = p.a_row_stride;
  const T* b = p.b + column;
  Index offset = row * row_stride;
  for (Index k = 0; k < p.depth; ++k, b += p.b_stride, offset += p.a_depth_stride) {
    std::array<V, vectors> right;
    SOMITE_UNROLL for (Index v = 0; v < vectors; ++v) right[v] = load(b + (v * step));
    // Online steps, which alone use this reduction, read the next panel of units next.
    SOMITE_UNROLL for (Index v = 0; reduction != Reduction::dot && v < vectors; v += 16 / width)
        SOMITE_PREFETCH(b + (v * step) + (p.depth * p.b_stride), 0, 2);
    SOMITE_UNROLL for (Index i = 0; i < height; ++i) {
      const V left(p.a[offset + (i * row_stride)]);
      SOMITE_UNROLL for (Index v = 0; v < vectors; ++v) {
        const V term = reduction == Reduction::dot ? left : left - right[v];
        totals[i][v] = add_term<reduction>(totals[i][v], term, right[v]);
      }
    }
  }
  T* const out = p.out + (row * p.out_stride) + column;
  const Index out_stride = p.out_stride;
  const T* const out_scale = p.out_scale;
  const bool accumulate = p.accumulate;
  SOMITE_UNROLL for (Index i = 0; i < height; ++i) {
    SOMITE_UNROLL for (Index v = 0; v < vectors; ++v) {
      T* const address = out + (i * out_stride) + (v * step);
      V result = totals[i][v];
      if (accumulate) {
        const V old = load(address);
        result = out_scale ? xsimd::fma(old, load(out_scale + column + (v * step)), result)
                           : old + result;
        if (skip > 0)
          result = xsimd::select(V::batch_bool_type::from_mask((1U << skip) - 1), old, result);
      }
      result.store_unaligned(address);
    }
  }
}

template <Reduction reduction, Index height, class T>
void multiply_rows(const ProductArguments<T>& p, Index row) {
  constexpr Index step = width_of<T>;
  Index column = 0;
  // Few rows need more vectors to hide the adder's latency.
  if constexpr (height <= 2 || register_count == 32) {
    for (; column + (4 * step) <= p.width; column += 4 * step)
      multiply_tile<reduction, height, 4>(p, row, column);
  }
  for (; column + (2 * step) <= p.width; column += 2 * step)
    multiply_tile<reduction, height, 2>(p, row, column);
  for (; column < p.width; column += step) {  // The last vector overlaps the one before.
    const Index start = min_index(column, p.width - step);
    multiply_tile<reduction, height, 1>(p, row, start, column - start);
  }
}

/// For a result narrower than one vector.
template <Reduction reduction, class T>
void multiply_narrow(const ProductArguments<T>& p) {
  for (Index i = 0; i < p.rows; ++i) {
    for (Index j = 0; j < p.width; ++j) {
      T total = 0;
      for (Index k = 0; k < p.depth; ++k) {
        const Index offset = (i * p.a_row_stride) + (k * p.a_depth_stride);
        const T right = p.b[(k * p.b_stride) + j];
        const T term = reduction == Reduction::dot ? p.a[offset] : p.a[offset] - right;
        total += term * (reduction == Reduction::dot ? right : term);
      }
      T& out = p.out[(i * p.out_stride) + j];
      out = p.accumulate ? (out * (p.out_scale ? p.out_scale[j] : 1)) + total : total;
    }
  }
}

template <Reduction reduction, class T>
void multiply_tiled(const ProductArguments<T>& p) {
  if (p.width < width_of<T>) return multiply_narrow<reduction>(p);
  constexpr Index height = 6;
  Index row = 0;
  // With one vector per row, more rows are needed to hide the adder's latency.
  for (; p.width == width_of<T> && row + 8 <= p.rows; row += 8)
    multiply_tile<reduction, 8, 1>(p, row, 0);
  for (; row + height <= p.rows; row += height) multiply_rows<reduction, height>(p, row);
  for (; row + 2 <= p.rows; row += 2) multiply_rows<reduction, 2>(p, row);
  if (row < p.rows) multiply_rows<reduction, 1>(p, row);
}

template <class T>
void multiply(Reduction reduction, const ProductArguments<T>& p) {
  (reduction == Reduction::dot ? multiply_tiled<Reduction::dot, T>
                               : multiply_tiled<Reduction::squared_l2, T>)(p);
}

/// Here the lanes contain columns, since one row has too few axes to fill many vectors.
void project_row(const float* row, const float* axes, Index stride, Index count, Index depth,
                 float* out) {
  constexpr Index height = 12;
  for (Index first = 0; first < count; first += height, axes += height * stride) {
    std::array<Floats, height> totals;
    SOMITE_UNROLL for (Floats& total : totals) total = Floats(0.0F);
    for (Index c = 0; c < depth; c += width) {
      const Floats values = load(row + c);
      SOMITE_UNROLL for (Index i = 0; i < height; ++i) totals[i] =
          xsimd::fma(values, load(axes + (i * stride) + c), totals[i]);
    }
    SOMITE_UNROLL for (Index i = 0; i < height; ++i) out[first + i] += xsimd::reduce_add(totals[i]);
  }
}

}  // namespace
}  // namespace somite::detail
