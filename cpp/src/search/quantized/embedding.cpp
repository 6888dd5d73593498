#include "search/quantized/embedding.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/random.hpp"
#include "statistics/covariance.hpp"

namespace somite::detail {
namespace {

constexpr float unit_roundoff = 0x1p-24F;
/// Dot products are summed this many columns at a time, which bounds their rounding error.
constexpr Index block_depth = 128;

/// NaN and infinity propagate, so that quantization rejects the row.
float compute_residual_norm(float squared_norm, float projected, float margin) {
  return std::sqrt(std::max(0.0F, squared_norm - projected) + (margin * squared_norm));
}

using LaneValues = std::array<float, max_lanes>;

/// Projects the rows of one query block, `block_depth` columns at a time.
struct BlockProjector {
  /// Writes the coordinates to `projected`, as `[axis][lane]`, and returns the squared norms.
  LaneValues project(float* projected) const {
    constexpr Index height = 6;
    LaneValues squared_norms{};
    for (Index first = 0; first < columns; first += block_depth) {
      const Index depth = transform_slice(first);
      add_squared_norms(depth, squared_norms);
      // The product uses no memory bandwidth, so the next slice is prefetched between its parts.
      const Index byte_count =
          std::min(block_depth, columns - first - depth) * block.get_value_size();
      for (Index axis = 0, lane = 0; axis < embedding.axis_count; axis += height) {
        for (; lane * embedding.axis_count < (axis + height) * std::ssize(indices); ++lane) {
          const char* const start = block.get_address(indices[lane], first + depth);
          for (Index i = 0; i < byte_count; i += 64) SOMITE_PREFETCH(start + i, 0, 2);
        }
        kernels.f32.multiply(Reduction::dot, {.a = &axes.values[(axis * axes.stride) + first],
                                              .a_row_stride = axes.stride,
                                              .b = transformed,
                                              .b_stride = lanes,
                                              .out = projected + (axis * lanes),
                                              .out_stride = lanes,
                                              .rows = height,
                                              .depth = depth,
                                              .width = lanes,
                                              .accumulate = first > 0});
      }
    }
    return squared_norms;
  }

  /// Returns the squared distances from the rows to their reconstructions from `projected`.
  LaneValues compute_squared_residuals(const float* projected) const {
    LaneValues squares{}, negation{};
    negation.fill(-1);
    for (Index first = 0; first < columns; first += block_depth) {
      const Index depth = transform_slice(first);
      kernels.f32.multiply(Reduction::dot, {.a = &axes.values[first],
                                            .a_row_stride = 1,
                                            .a_depth_stride = axes.stride,
                                            .b = projected,
                                            .b_stride = lanes,
                                            .out = transformed,
                                            .out_stride = lanes,
                                            .rows = depth,
                                            .depth = embedding.axis_count,
                                            .width = lanes,
                                            .accumulate = true,
                                            .out_scale = negation.data()});
      add_squared_norms(depth, squares);
    }
    return squares;
  }

  /// Returns the number of columns.
  [[nodiscard]] Index transform_slice(Index first) const {
    embedding.transform->transform_query_block(block, indices.data(), std::ssize(indices),
                                               transformed, {first, block_depth});
    return std::min(block_depth, columns - first);
  }

  void add_squared_norms(Index depth, LaneValues& totals) const {
    LaneValues squares{};
    kernels.compute_squared_norms(transformed, depth, squares.data());
    for (Index lane = 0; lane < max_lanes; ++lane) totals[lane] += squares[lane];
  }

  const Embedding& embedding;
  const Block& block;
  std::span<const std::int32_t> indices;
  float* transformed;
  const Axes& axes = *embedding.axes;
  const Kernels& kernels = get_kernels();
  Index lanes = kernels.lanes;
  Index columns = block.source.rows->columns;
};

}  // namespace

Axes::Axes(const PreparedCodebook& codebook, const AffineTransform& transform, Index axis_count,
           Executor& executor)
    : count(axis_count), stride(round_up(codebook.columns(), 16)), values(count * stride, 0) {
  const Index columns = codebook.columns();
  RowSample sample;
  const Index size = std::min(codebook.count(), 256 + (2 * count));
  const Random random(0, Purpose::axes);
  for (Index i = 0; i < codebook.count() && std::ssize(sample.rows) < size; ++i) {
    const Index unit = random.permute_index(i, codebook.count());
    if (!transform.is_distant(unit)) sample.rows.push_back(unit);
  }
  const AffineTransformView<double> view = transform.get_view<double>();
  const Covariance covariance{sample.select_from(codebook.block().source),
                              &codebook.space(),
                              {view.center, view.center + columns},
                              {view.factor, view.factor + columns}};
  std::vector<double> basis = covariance.multiply(
      covariance.multiply(create_random_axes(columns, count), count, executor), count, executor);
  orthonormalize(basis, count);
  for (Index c = 0; c < columns; ++c) {
    for (Index axis = 0; axis < count; ++axis)
      values[(axis * stride) + c] = static_cast<float>(basis[(c * count) + axis]);
  }
  // The basis is orthonormal to 1e-13. Rounding moves each column by at most `unit_roundoff`.
  orthonormality_error = (1.01F * unit_roundoff * std::sqrt(static_cast<float>(count))) + 1e-9F;
}

Embedding::Embedding(const AffineTransform& affine, const Axes& all_axes, Index count,
                     Index columns)
    : transform(&affine), axes(&all_axes), axis_count(count) {
  view.dimension_count = count == 0 ? columns : count + 1;
  view.pair_count = ceil_div(view.dimension_count, 2);
  view.max_norm = affine.max_norm();
  // The transform rounds three times, and the division by the step twice more.
  view.relative_error_bound = 8 * unit_roundoff;
  if (count == 0) return;
  const Index block_count = ceil_div(columns, block_depth);
  const auto addition_count = static_cast<float>(columns + block_count + 16);
  const auto path_length = static_cast<float>(std::min(columns, block_depth) + block_count + 6);
  const float root = std::sqrt(static_cast<float>(count));
  const float sum_error = std::min(std::sqrt(addition_count * path_length), path_length * root);
  const float projection_error = view.relative_error_bound + all_axes.orthonormality_error +
                                 (1.01F * unit_roundoff * (sum_error + root));
  residual_margin = (2.1F * projection_error) +
                    (static_cast<float>(ceil_div(columns, 4) + count + 48) * unit_roundoff);
  view.relative_error_bound += projection_error;
  view.projection_error_bound = 2.1F * residual_margin;
}

void Embedder::reserve_single_row(Index columns) {
  transformed_.reserve(columns + max_lanes);
  projected_.reserve(columns + max_lanes);
}

std::uint32_t Embedder::embed_query_block(const Embedding& embedding, const Block& block,
                                          const std::int32_t* indices, Index count,
                                          std::int32_t* out) {
  const Kernels& kernels = get_kernels();
  const Index lanes = kernels.lanes;
  const Index columns = block.source.rows->columns;
  const Index axes = embedding.axis_count;
  if (axes == 0) {
    float* const transformed = transformed_.reserve(columns * lanes);
    embedding.transform->transform_query_block(block, indices, count, transformed);
    return kernels.quantize_query_block(embedding.view, transformed, out);
  }

  const BlockProjector projector{
      embedding, block, {indices, indices + count}, transformed_.reserve(block_depth * lanes)};
  float* const projected = projected_.reserve((axes + 1) * lanes);
  const LaneValues squared_norms = projector.project(projected);
  float* const residuals = projected + (axes * lanes);
  kernels.compute_squared_norms(projected, axes, residuals);
  const float margin = embedding.residual_margin;
  for (Index lane = 0; lane < lanes; ++lane)
    residuals[lane] = compute_residual_norm(squared_norms[lane], residuals[lane], margin);
  bool is_loose = false;
  for (Index lane = 0; refines_residuals_ && lane < count; ++lane)
    is_loose |= residuals[lane] * residuals[lane] < 16 * margin * squared_norms[lane];
  if (is_loose) {
    const LaneValues squares = projector.compute_squared_residuals(projected);
    const float error = static_cast<float>(axes + 48) * unit_roundoff;
    for (Index lane = 0; lane < lanes; ++lane)
      residuals[lane] = std::min(residuals[lane], (std::sqrt(squares[lane]) * (1 + margin)) +
                                                      (error * std::sqrt(squared_norms[lane])));
  }
  return kernels.quantize_query_block(embedding.view, projected, out);
}

bool Embedder::embed_row(const Embedding& embedding, const Block& block, Index i,
                         std::int32_t* out) {
  const Index columns = block.source.rows->columns;
  float* point = transformed_.reserve(columns + max_lanes);
  const float squared_norm = embedding.transform->transform_row(block, i, point);
  if (const Index axes = embedding.axis_count; axes > 0) {
    float* const projected = projected_.reserve(axes + 1 + max_lanes);
    const Kernels& kernels = get_kernels();
    const Index stride = embedding.axes->stride;
    std::fill(point + columns, point + stride, 0.0F);
    std::fill_n(projected, axes, 0.0F);
    // Each lane adds `block_depth` terms.
    for (Index first = 0, depth = block_depth * kernels.lanes / 2; first < stride; first += depth)
      kernels.project_row(point + first, &embedding.axes->values[first], stride, axes,
                          std::min(depth, stride - first), projected);
    float squares = 0;
    for (Index axis = 0; axis < axes; ++axis) squares += projected[axis] * projected[axis];
    projected[axes] = compute_residual_norm(squared_norm, squares, embedding.residual_margin);
    point = projected;
  }
  return get_kernels().quantize_row(embedding.view, point, out);
}

}  // namespace somite::detail
