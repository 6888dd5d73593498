// Products with a float32 codebook that is packed as `[panel][column][unit]`.
#pragma once

#include <algorithm>

#include "kernels/kernels.hpp"

namespace somite::detail {

constexpr Index max_scan_row_count = 60;
/// Returns a number of rows, in whole register tiles, whose values and scores fit the cache.
inline Index get_scan_row_count(Index score_count, Index columns) {
  return std::clamp<Index>((1 << 16) / (score_count + (2 * columns)) / 6 * 6, 6,
                           max_scan_row_count);
}

/// `a` contains contiguous rows and `b` the panels. Sets the strides.
inline void multiply_panels(Reduction reduction, ProductArguments<float> product) {
  const Index lanes = get_kernels().lanes;
  product.a_row_stride = product.depth;
  product.out_stride = product.width;
  product.b_stride = product.width = lanes;
  for (Index start = 0; start < product.out_stride; start += lanes) {
    get_kernels().f32.multiply(reduction, product);
    product.b += lanes * product.depth;
    product.out += lanes;
  }
}

}  // namespace somite::detail
