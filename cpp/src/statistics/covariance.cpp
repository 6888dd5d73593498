#include "statistics/covariance.hpp"

#include <Eigen/Core>
#include <Eigen/Eigenvalues>
#include <algorithm>
#include <cmath>

#include "base/random.hpp"
#include "metric/metric_reader.hpp"
#include "statistics/accelerator.hpp"

namespace somite::detail {
namespace {

using RowMajor = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

Eigen::Map<RowMajor> as_matrix(std::vector<double>& values, Index count) {
  return {values.data(), std::ssize(values) / count, count};
}

struct PartialProduct {
  std::vector<double> result;
  Buffer<double> centered;
  Buffer<double> projected;
  std::optional<MetricReader> reader;
};

void add_partials(std::vector<double>& result, std::span<const PartialProduct> partials,
                  Executor& executor) {
  executor.for_ranges(std::ssize(result), 16 * std::ssize(partials), [&](Index first, Index end) {
    for (const PartialProduct& partial : partials) {
      for (Index i = first; i < end; ++i) result[i] += partial.result[i];
    }
  });
}

void add_block(const Covariance& covariance, const Block& block, std::span<const double> axes,
               Index count, PartialProduct& partial) {
  const Index rows = block.source.count;
  const Index columns = std::ssize(covariance.mean);
  // Wide rows are centered in slices that fit in the cache, once for each of the two products.
  const bool is_sliced = columns > 1024 && !axes.empty();
  const Index slice_size = is_sliced ? 256 : columns;
  double* const centered = partial.centered.reserve(rows * slice_size);
  const auto center_slice = [&](Index first) {
    const Index size = std::min(slice_size, columns - first);
    block.visit_type([&]<class T>(T) {
      get_kernels().for_type<T>().center_rows(
          block.row<T>(0) + first, block.stride, rows,
          {&covariance.mean[first], &covariance.factor[first], size}, block.source.weights,
          is_sliced ? slice_size : rows * block.stride, centered);
    });
    return size;
  };
  const auto multiply = get_kernels().f64.multiply;
  double* const projected = axes.empty() ? centered : partial.projected.reserve(rows * count);
  for (Index first = 0; first < columns; first += slice_size) {
    const Index size = center_slice(first);
    if (axes.empty()) break;
    multiply(Reduction::dot, {.a = centered,
                              .a_row_stride = size,
                              .b = &axes[first * count],
                              .b_stride = count,
                              .out = projected,
                              .out_stride = count,
                              .rows = rows,
                              .depth = size,
                              .width = count,
                              .accumulate = first > 0});
  }
  for (Index first = 0; first < columns; first += slice_size) {
    const Index size = is_sliced ? center_slice(first) : columns;
    multiply(Reduction::dot, {.a = centered,
                              .a_row_stride = 1,
                              .a_depth_stride = size,
                              .b = projected,
                              .b_stride = count,
                              .out = &partial.result[first * count],
                              .out_stride = count,
                              .rows = size,
                              .depth = rows,
                              .width = count,
                              .accumulate = true});
  }
}

/// With y = (x - mean) F V for each row, adds F x y to `out`, and y to the extra last row of `out`.
void add_sparse_rows(const Covariance& covariance, const Selection& rows,
                     std::span<const double> axes, const std::vector<double>& offset,
                     std::vector<double>& out) {
  const Index count = std::ssize(offset);
  double* const total = &out[std::ssize(axes)];
  std::vector<double> y;
  const MetricReader reader(covariance.space);
  SparseRow row;
  for (Index i = 0; i < rows.count; ++i) {
    reader.read(rows, i, row);
    y = offset;
    for (Index n = 0; n < row.count; ++n) {
      const Index c = row.columns[n];
      if (std::isnan(row.values[n])) row.values[n] = covariance.mean[c];
      const double value = row.values[n] *= covariance.factor[c];
      for (Index j = 0; j < count; ++j) y[j] += value * axes[(c * count) + j];
    }
    for (Index j = 0; j < count; ++j) total[j] += y[j] *= rows.weight(i);
    for (Index n = 0; n < row.count; ++n) {
      for (Index j = 0; j < count; ++j) out[(row.columns[n] * count) + j] += row.values[n] * y[j];
    }
  }
}

/// The product is F (sum of x y - mean * sum of y).
std::vector<double> multiply_sparse(const Covariance& covariance, std::span<const double> axes,
                                    Index count, Executor& executor) {
  const Index columns = std::ssize(covariance.mean);
  const auto get_scaled_mean = [&](Index c) { return covariance.mean[c] * covariance.factor[c]; };
  std::vector<double> offset(count);
  for (Index c = 0; c < columns; ++c) {
    for (Index j = 0; j < count; ++j) offset[j] -= get_scaled_mean(c) * axes[(c * count) + j];
  }
  std::vector<double> result((columns + 1) * count);
  const Index task_rows = covariance.rows.sparse_task_row_count();
  executor.reduce<PartialProduct>(
      ceil_div(covariance.rows.count, task_rows),
      [&](Index task, PartialProduct& partial) {
        partial.result.assign(result.size(), 0);
        add_sparse_rows(covariance, covariance.rows.nth_slice(task, task_rows), axes, offset,
                        partial.result);
      },
      [&](auto partials) { add_partials(result, partials, executor); });
  for (Index c = 0; c < columns; ++c) {
    for (Index j = 0; j < count; ++j)
      result[(c * count) + j] -= get_scaled_mean(c) * result[(columns * count) + j];
  }
  result.resize(columns * count);
  return result;
}

/// Makes the first entry above a threshold positive. Using the maximum would be unstable under
/// ties.
void normalize_sign(std::vector<double>& direction) {
  Eigen::Map<Eigen::VectorXd> values(direction.data(), std::ssize(direction));
  const double threshold = 0.61 * values.cwiseAbs().maxCoeff();
  if (*std::find_if(direction.begin(), direction.end() - 1,
                    [&](double value) { return std::abs(value) >= threshold; }) < 0)
    values = -values;
}

}  // namespace

std::vector<double> Covariance::multiply(std::span<const double> axes, Index count,
                                         Executor& executor) const {
  if (rows.accelerator != nullptr) return rows.accelerator->multiply_covariance(*this, axes, count);
  if (space->supports_nonzeros(rows) && !axes.empty())
    return multiply_sparse(*this, axes, count, executor);
  const Index columns = std::ssize(mean);
  // These sizes fix the order of the sums, so they do not depend on the thread count.
  const Index block_rows = std::clamp<Index>(4096 / columns, 24, 240);
  const Index task_rows =
      round_up(std::clamp<Index>(std::max<Index>(ceil_div(rows.count, 16), 48),
                                 ceil_div(Executor::min_task_cost, columns * count),
                                 std::max<Index>(96, (1 << 23) / (columns * count)) +
                                     Executor::min_task_cost / (columns * count)),
               block_rows);
  std::vector<double> result(columns * count);
  executor.reduce<PartialProduct>(
      ceil_div(rows.count, task_rows),
      [&](Index task, PartialProduct& partial) {
        if (!partial.reader) partial.reader.emplace(space);
        partial.result.assign(result.size(), 0);
        const Selection slice = rows.nth_slice(task, task_rows);
        for (Index i = 0; i * block_rows < slice.count; ++i)
          add_block(*this, partial.reader->read(slice.nth_slice(i, block_rows)), axes, count,
                    partial);
      },
      [&](auto partials) { add_partials(result, partials, executor); });
  return result;
}

std::vector<double> create_random_axes(Index columns, Index count) {
  const Random random(0, Purpose::axes);
  std::vector<double> axes(columns * count);
  for (Index i = 0; i < columns * count; ++i) axes[i] = random.draw_uniform(i) - 0.5;
  return axes;
}

// Gram-Schmidt. A pass that keeps most of a vector's norm leaves it orthogonal to rounding error.
void orthonormalize(std::vector<double>& axes, Index count) {
  const Index columns = std::ssize(axes) / count;
  const Random random(0, Purpose::axes);
  const auto multiply = get_kernels().f64.multiply;
  RowMajor transposed = as_matrix(axes, count).transpose();
  Eigen::VectorXd dots(count);
  for (Index axis = 0; axis < count; ++axis) {
    auto vector = transposed.row(axis);
    double norm = vector.norm();
    for (Index pass = 0; pass == 0 || !(norm > 0.7); ++pass) {
      // A vector in the span of the earlier ones may be replaced by any other.
      if (!(norm > 1e-140 && norm < 1e140) || pass % 4 == 3) {
        for (Index c = 0; c < columns; ++c)
          vector[c] = random.draw_uniform((((pass * count) + axis) * columns) + c) - 0.5;
        norm = vector.norm();
      }
      vector *= 1 / norm;
      multiply(Reduction::dot, {.a = vector.data(),
                                .b = axes.data(),
                                .b_stride = count,
                                .out = dots.data(),
                                .rows = 1,
                                .depth = columns,
                                .width = std::min(round_up(axis, 8), count)});
      dots.head(axis) *= -1;
      multiply(Reduction::dot, {.a = dots.data(),
                                .b = transposed.data(),
                                .b_stride = columns,
                                .out = vector.data(),
                                .rows = 1,
                                .depth = axis,
                                .width = columns,
                                .accumulate = true});
      norm = vector.norm();
    }
    vector *= 1 / norm;
    as_matrix(axes, count).col(axis) = vector;
  }
}

std::vector<PrincipalAxis> compute_principal_plane(const Covariance& covariance,
                                                   Executor& executor) {
  const Index columns = std::ssize(covariance.mean);
  // For few columns, one pass computes the full matrix. Otherwise, subspace iteration runs on eight
  // axes, and each pass multiplies the error by the ratio of the ninth variance to the second.
  const bool uses_full_matrix = columns <= 96;
  const Index count = uses_full_matrix ? columns : 8;
  std::vector<double> axes =
      uses_full_matrix ? std::vector<double>() : create_random_axes(columns, count);
  std::vector<double> product = covariance.multiply(axes, count, executor);
  Eigen::MatrixXd projected = as_matrix(product, count);
  if (!uses_full_matrix) {
    for (int pass = 0; pass < 3; ++pass) {
      axes = std::move(product);
      orthonormalize(axes, count);
      product = covariance.multiply(axes, count, executor);
    }
    projected = as_matrix(axes, count).transpose().lazyProduct(as_matrix(product, count));
  }
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(projected);
  std::vector<PrincipalAxis> plane(2, {0, std::vector<double>(columns)});
  for (Index rank = 0; rank < std::min<Index>(2, count); ++rank) {
    const double value = solver.eigenvalues()[count - 1 - rank];
    if (!(value > 1e-13 * plane[0].sum_of_squares)) break;
    Eigen::VectorXd direction = solver.eigenvectors().col(count - 1 - rank);
    if (!uses_full_matrix)
      direction = as_matrix(product, count).lazyProduct(direction).normalized().eval();
    plane[rank] = {value, {direction.begin(), direction.end()}};
    normalize_sign(plane[rank].direction);
  }
  return plane;
}

}  // namespace somite::detail
