// Maps a row to a quantized point, directly or through a projection.
//
// The projection bound. Let Q have orthonormal columns, and split x into Q'x and the residual r(x).
// Map x to (Q'x, p(x)), where |r(x)|^2 <= p(x)^2 <= |r(x)|^2 + 2 e |x|^2. Then
//   (p(x) - p(w))^2 <= |r(x)|^2 + |r(w)|^2 - 2 |r(x)| |r(w)| + 2 e (|x|^2 + |w|^2)
//                   <= |r(x) - r(w)|^2 + 2 e (|x|^2 + |w|^2),
// so the squared distance between the images is at most the true one plus that last term.
//
// Rounding, with u = 2^-24. The stored axes are within d of such a Q. Each addition in Q'x sums the
// same set S of columns for all axes, so its errors have a norm of at most u |x restricted to S|.
// If there are n additions and a term passes through at most h, Cauchy-Schwarz bounds their total
// by u sqrt(n h) |x|. The usual bound for each axis gives u h sqrt(axes) |x|. With d and the
// rounding of the products, the smaller of the two is t |x|, which `relative_error_bound` includes.
// p^2 is computed as |x|^2 - |Q'x|^2 + e |x|^2, and e covers the error of that difference:
// 2 t + t^2, and the rounding of both sums of squares.
//
// So p is at least sqrt(e) |x|, which is too loose for the units of a smooth map. For those it is
// lowered to |w - Q z| plus its rounding error, with z the computed Q'w. That is at least |r(w)|
// for any z, and its partial sums over axes have a norm of at most |z|.
#pragma once

#include <vector>

#include "base/buffer.hpp"
#include "search/filters/affine_transform.hpp"

namespace somite::detail {

/// The leading axes of the transformed codebook. Any orthonormal axes are valid; these prune best.
struct Axes {
  Axes() = default;
  Axes(const PreparedCodebook& codebook, const AffineTransform& transform, Index axis_count,
       Executor& executor);

  Index count = 0;
  Index stride = 0;
  Buffer<float> values;            ///< Axes by columns, padded with zeros to `stride`.
  float orthonormality_error = 0;  ///< `d` above.
};

/// The mapping of rows to one level of the quantized codebook.
struct Embedding {
  /// Projects on the first `count` axes, or not at all if that is 0.
  Embedding(const AffineTransform& affine, const Axes& all_axes, Index count, Index columns);

  const AffineTransform* transform;
  const Axes* axes;
  Index axis_count;
  float residual_margin = 0;   ///< `e` above.
  QuantizedCodebookView view;  ///< `QuantizedCodebookSet` sets its points.
};

/// One thread's scratch for embedding.
class Embedder {
 public:
  Embedder() = default;
  /// With `refines_residuals`, small residuals cost a second product. It is meant for units.
  explicit Embedder(bool refines_residuals) : refines_residuals_(refines_residuals) {}

  /// Embeds the rows `indices[0 .. count)`. Returns a bit for each lane that is unquantizable.
  std::uint32_t embed_query_block(const Embedding& embedding, const Block& block,
                                  const std::int32_t* indices, Index count, std::int32_t* out);
  /// Embeds one row in lane 0. Returns false if it is unquantizable.
  bool embed_row(const Embedding& embedding, const Block& block, Index i, std::int32_t* out);

  /// After this, `embed_row` allocates nothing.
  void reserve_single_row(Index columns);

 private:
  Buffer<float> transformed_, projected_;
  bool refines_residuals_ = false;
};

}  // namespace somite::detail
