// Convolution by FFT, as a product of polynomials.
//
// A polynomial modulo z^2n - r^2 is determined by its remainders modulo z^n - r and z^n + r, which
// are one butterfly apart. The recursion ends at the size of a vector, where remainders are
// multiplied directly, so no step permutes values.
#pragma once

#include "kernels/simd.hpp"

namespace somite::detail {
namespace {

template <bool is_inverse>
SOMITE_INLINE void apply_butterflies(double* real, double* imaginary, Index half,
                                     const double* root) {
  using V = Vector<double>;
  const V cosine(root[0]);
  const V sine(is_inverse ? -root[1] : root[1]);
  const auto rotate = [&](V& x, V& y) {
    const V rotated_x = xsimd::fnma(y, sine, x * cosine);
    y = xsimd::fma(x, sine, y * cosine);
    x = rotated_x;
  };
  for (Index i = 0; i < half; i += width_of<double>) {
    const V low_x = load(real + i);
    const V low_y = load(imaginary + i);
    V high_x = load(real + half + i);
    V high_y = load(imaginary + half + i);
    if constexpr (!is_inverse) rotate(high_x, high_y);
    V difference_x = low_x - high_x;
    V difference_y = low_y - high_y;
    if constexpr (is_inverse) rotate(difference_x, difference_y);
    (low_x + high_x).store_unaligned(real + i);
    (low_y + high_y).store_unaligned(imaginary + i);
    difference_x.store_unaligned(real + half + i);
    difference_y.store_unaligned(imaginary + half + i);
  }
}

/// The spectrum of a leaf with modulus z^n - r is `r * k` followed by `k`, real parts first. Each
/// window of `n` values is then the remainder `k` times a power of z.
template <bool stores_spectrum>
SOMITE_INLINE void process_leaf(const ConvolutionArguments& args, Index first, Index node) {
  using V = Vector<double>;
  constexpr Index step = width_of<double>;
  double* const real = args.values + first;
  double* const imaginary = real + args.size;
  double* const spectrum = args.spectrum + (4 * first);
  if constexpr (stores_spectrum) {
    const double* const root = args.roots + (node / 2 * 2);
    const double sign = node % 2 == 0 ? 1 : -1;
    const double factor = static_cast<double>(step) / static_cast<double>(args.size);
    const V x = load(real) * factor;
    const V y = load(imaginary) * factor;
    ((x * root[0] - y * root[1]) * sign).store_unaligned(spectrum);
    x.store_unaligned(spectrum + step);
    ((x * root[1] + y * root[0]) * sign).store_unaligned(spectrum + (2 * step));
    y.store_unaligned(spectrum + (3 * step));
  } else {
    std::array<V, 4> totals{0.0, 0.0, 0.0, 0.0};
    SOMITE_UNROLL for (Index j = 0; j < step; ++j) {
      const V x = load(spectrum + step - j);
      const V y = load(spectrum + (3 * step) - j);
      totals[0] = xsimd::fma(V(real[j]), x, totals[0]);
      totals[1] = xsimd::fma(V(imaginary[j]), y, totals[1]);
      totals[2] = xsimd::fma(V(real[j]), y, totals[2]);
      totals[3] = xsimd::fma(V(imaginary[j]), x, totals[3]);
    }
    (totals[0] - totals[1]).store_unaligned(real);
    (totals[2] + totals[3]).store_unaligned(imaginary);
  }
}

template <bool stores_spectrum>
void convolve_node(const ConvolutionArguments& args, Index first,  // NOLINT(misc-no-recursion)
                   Index half, Index node) {
  double* const real = args.values + first;
  apply_butterflies<false>(real, real + args.size, half, args.roots + (2 * node));
  for (Index child = 0; child < 2; ++child) {
    if (half == width_of<double>) {
      process_leaf<stores_spectrum>(args, first + (child * half), (2 * node) + child);
    } else {
      convolve_node<stores_spectrum>(args, first + (child * half), half / 2, (2 * node) + child);
    }
  }
  if constexpr (!stores_spectrum)
    apply_butterflies<true>(real, real + args.size, half, args.roots + (2 * node));
}

void convolve(const ConvolutionArguments& args) {
  (args.stores_spectrum ? convolve_node<true> : convolve_node<false>)(args, 0, args.size / 2, 1);
}

}  // namespace
}  // namespace somite::detail
