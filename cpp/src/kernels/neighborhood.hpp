// The neighborhood functions, for both training rules.
#pragma once

#include <cstring>

#include "kernels/simd.hpp"

namespace somite::detail {
namespace {

template <class T>
void compute_gaussian(const T* squared, Index count, T inverse_variance, T* out) {
  // Values this small are below every `min_value`, and the product of two is still a normal number.
  constexpr T min_exponent = sizeof(T) == 4 ? -40 : -340;
  for (Index i = 0; i < count; i += width_of<T>) {
    xsimd::exp(xsimd::max(load(squared + i) * (inverse_variance / -2), Vector<T>(min_exponent)))
        .store_unaligned(out + i);
  }
}

template <class T, typename NeighborhoodArguments<T>::Kind kind>
void compute_neighborhood_as(const NeighborhoodArguments<T> args) {
  using V = Vector<T>;
  using Kind = NeighborhoodArguments<T>;
  // The Gaussian is a product along the two axes, which saves an exponential per unit.
  T* const vertical = args.scratch;
  T* const even = vertical + args.rows + max_lanes;
  T* const odd = args.odd_dx2 == args.even_dx2 ? even : even + args.cols + max_lanes;
  if constexpr (kind == Kind::gaussian) {
    compute_gaussian(args.dy2, args.rows, args.inverse_variance, vertical);
    compute_gaussian(args.even_dx2, args.cols, args.inverse_variance, even);
    if (odd != even) compute_gaussian(args.odd_dx2, args.cols, args.inverse_variance, odd);
  }
  const V zero(T{0});
  T* written_end = args.out;
  for (Index row = 0; row < args.rows; ++row) {
    T* const out = args.out + (row * args.cols);
    if (args.dy2[row] > args.squared_support_radius ||
        (kind == Kind::gaussian && vertical[row] < args.min_value))
      continue;
    if (written_end < out) std::memset(written_end, 0, (out - written_end) * sizeof(T));
    written_end = out + args.cols;
    const T* const dx2 = row % 2 == 0 ? args.even_dx2 : args.odd_dx2;
    const T* const horizontal = row % 2 == 0 ? even : odd;
    const V dy2(args.dy2[row]);
    const V row_factor(kind == Kind::gaussian ? vertical[row] : 1);
    for (Index col = 0; col < args.cols; col += width_of<T>) {
      const V squared = load(dx2 + col) + dy2;
      V h = row_factor;
      if constexpr (kind == Kind::gaussian) h *= load(horizontal + col);
      if constexpr (kind == Kind::triangle) h -= xsimd::sqrt(squared * args.inverse_variance);
      if constexpr (kind == Kind::epanechnikov) h -= squared * args.inverse_variance;
      xsimd::select((squared <= args.squared_support_radius) & (h >= args.min_value), h * args.rate,
                    zero)
          .store_unaligned(out + col);
    }
  }
  std::memset(written_end, 0,
              (args.out + (args.rows * args.cols) + width_of<T> - written_end) * sizeof(T));
}

template <class T>
void compute_neighborhood(const NeighborhoodArguments<T>& args) {
  using Kind = NeighborhoodArguments<T>;
  if (args.kind == Kind::gaussian) compute_neighborhood_as<T, Kind::gaussian>(args);
  if (args.kind == Kind::bubble) compute_neighborhood_as<T, Kind::bubble>(args);
  if (args.kind == Kind::triangle) compute_neighborhood_as<T, Kind::triangle>(args);
  if (args.kind == Kind::epanechnikov) compute_neighborhood_as<T, Kind::epanechnikov>(args);
  if (args.weight == 1) return;
  for (Index i = 0; i < args.rows * args.cols; i += width_of<T>) {
    const Vector<T> rate = load(args.out + i);
    if (xsimd::none(rate > T{0})) continue;
    const Vector<T> exponent = xsimd::max(xsimd::log1p(-rate) * args.weight, Vector<T>(T{-80}));
    (-xsimd::expm1(exponent)).store_unaligned(args.out + i);
  }
}

}  // namespace
}  // namespace somite::detail
