#include "statistics/moments.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "base/errors.hpp"
#include "data/encoding.hpp"
#include "metric/metric_reader.hpp"
#include "statistics/accelerator.hpp"

namespace somite {
namespace detail {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

void clear_moments(Moments& moments, Index columns) {
  moments.weight.assign(columns, 0);
  moments.mean.assign(columns, 0);
  moments.squares.assign(columns, 0);
  moments.min.assign(columns, infinity);
  moments.max.assign(columns, -infinity);
  moments.rows = moments.counted = 0;
  moments.total_weight = 0;
}

/// Merges a group of values into column `c`, using Chan's formula for the squared deviations.
void merge_column(Moments& moments, Index c, double weight, double mean, double squares, double min,
                  double max) {
  if (weight == 0) return;
  const double total = moments.weight[c] + weight;
  const double delta = mean - moments.mean[c];
  const double fraction = weight / total;
  moments.squares[c] +=
      moments.weight[c] == 0 ? squares : squares + (delta * delta * moments.weight[c] * fraction);
  moments.mean[c] += delta * fraction;
  moments.weight[c] = total;
  moments.min[c] = std::min(moments.min[c], min);
  moments.max[c] = std::max(moments.max[c], max);
}

void merge_columns(Moments& moments, const Moments& other, Index first, Index end) {
  for (Index c = first; c < end; ++c) {
    merge_column(moments, c, other.weight[c], other.mean[c], other.squares[c], other.min[c],
                 other.max[c]);
  }
  if (first > 0) return;
  moments.rows += other.rows;
  moments.counted += other.counted;
  moments.total_weight += other.total_weight;
}

/// Merges `partials` in order, in parallel over the columns.
template <class Partial>
void merge_partials(Moments& moments, std::span<const Partial> partials, Executor& executor) {
  executor.for_ranges(std::ssize(moments.mean), 128 * std::ssize(partials),
                      [&](Index first, Index end) {
                        for (const Moments& partial : partials)
                          merge_columns(moments, partial, first, end);
                      });
}

bool has_zero_norm(const Block& block, Index i, Metric metric) {
  double first =
      get_metric_traits(metric).centers_rows ? std::numeric_limits<double>::quiet_NaN() : 0;
  for (Index c = 0; c < block.source.rows->columns; ++c) {
    const double value = block.value(i, c);
    if (std::isnan(first)) first = value;
    if (!std::isnan(value) && value != first) return false;
  }
  return true;
}

struct PartialMoments : Moments {
  Moments block;
  std::optional<MetricReader> reader;
};

void compute_block_moments(const Block& block, const MetricSpace* space, Metric metric,
                           std::span<const Index> ignored_columns, Moments& out) {
  const Selection& rows = block.source;
  const Index columns = rows.rows->columns;
  const auto run_kernel = [&](bool skip_nan) {
    block.visit_type([&]<class T>(T) {
      get_kernels().for_type<T>().compute_moments(
          block.row<T>(0), block.stride, rows.count, columns, rows.weights, skip_nan,
          {out.weight.data(), out.mean.data(), out.squares.data(), out.min.data(), out.max.data()});
    });
    return std::all_of(out.mean.begin(), out.mean.end(),
                       [](double mean) { return std::isfinite(mean); });
  };
  out.rows = out.counted = rows.count;
  out.total_weight = static_cast<double>(rows.count);
  const bool is_complete = rows.weights == nullptr && run_kernel(false);
  // With a space, the reader has already rejected rows of zero norm.
  const bool checks_norm = space == nullptr && get_metric_traits(metric).normalize_row != nullptr;
  if (is_complete && !checks_norm) return;
  if (!is_complete) run_kernel(true);
  out.counted = 0;
  out.total_weight = 0;
  for (Index i = 0; i < rows.count; ++i) {
    const Index non_nan_count = is_complete ? columns : block.count_non_nan(i);
    if (block.count_observed(i, non_nan_count, ignored_columns) == 0 || rows.weight(i) == 0)
      continue;
    if (checks_norm && has_zero_norm(block, i, metric)) throw_zero_norm(rows, i, metric);
    ++out.counted;
    out.total_weight += rows.weight(i);
  }
}

Moments compute_dense_moments(const Selection& rows, const MetricSpace* space, Metric metric,
                              std::span<const Index> ignored_columns, Executor& executor) {
  const Index columns = rows.rows->columns;
  // A block stays in the cache for its three passes. The sizes fix the order of the sums.
  const Index block_rows = std::clamp<Index>(32768 / columns, 64, 1024);
  const Index task_rows = block_rows * std::max<Index>(1, (1 << 18) / (block_rows * columns));
  Moments moments;
  clear_moments(moments, columns);
  executor.reduce<PartialMoments>(
      ceil_div(rows.count, task_rows),
      [&](Index task, PartialMoments& partial) {
        if (!partial.reader) partial.reader.emplace(space, false, Use::training);
        clear_moments(partial, columns);
        clear_moments(partial.block, columns);
        const Selection slice = rows.nth_slice(task, task_rows);
        for (Index i = 0; i * block_rows < slice.count; ++i) {
          compute_block_moments(partial.reader->read(slice.nth_slice(i, block_rows)), space, metric,
                                ignored_columns, partial.block);
          partial.merge(partial.block);
        }
      },
      [&](auto partials) { merge_partials(moments, partials, executor); });
  return moments;
}

void compute_sparse_slice_moments(const Selection& rows, const MetricSpace* space, Metric metric,
                                  std::span<const Index> ignored_columns, Moments& moments) {
  const Index columns = rows.rows->columns;
  const MetricReader reader(space, false, Use::training);
  clear_moments(moments, columns);
  moments.rows = rows.count;
  std::vector<Index> stored_counts(columns);
  std::vector<double> missing_weights(rows.is_finite_sparse ? 0 : columns);
  Index row_count = 0;
  double total_weight = 0;
  SparseRow row;
  for (Index i = 0; i < rows.count; ++i) {
    const double weight = rows.weight(i);
    if (weight == 0) continue;
    if (space != nullptr) {
      reader.read(rows, i, row);
    } else {
      row.read(*rows.rows, rows.row(i));
    }
    bool is_zero = true;
    for (Index j = 0; j < row.count; ++j) {
      const double value = row.values[j];
      if (std::isnan(value)) {
        missing_weights[row.columns[j]] += weight;
      } else {
        merge_column(moments, row.columns[j], weight, value, 0, value, value);
      }
      ++stored_counts[row.columns[j]];
      is_zero = is_zero && value == 0;
    }
    if (is_zero && get_metric_traits(metric).normalize_row != nullptr)
      throw_zero_norm(rows, i, metric);
    ++row_count;
    total_weight += weight;
    if (!rows.is_finite_sparse &&
        row.count_missing(ignored_columns) == columns - std::ssize(ignored_columns))
      continue;
    ++moments.counted;
    moments.total_weight += weight;
  }
  for (Index c = 0; c < columns; ++c) {
    const double stored_weight =
        moments.weight[c] + (rows.is_finite_sparse ? 0 : missing_weights[c]);
    const double zero_weight =
        std::max(total_weight - stored_weight, std::numeric_limits<double>::min());
    if (stored_counts[c] < row_count) merge_column(moments, c, zero_weight, 0, 0, 0, 0);
  }
}

Moments compute_sparse_moments(const Selection& rows, const MetricSpace* space, Metric metric,
                               std::span<const Index> ignored_columns, Executor& executor) {
  const Index task_rows = rows.sparse_task_row_count();
  Moments moments;
  clear_moments(moments, rows.rows->columns);
  executor.reduce<Moments>(
      ceil_div(rows.count, task_rows),
      [&](Index task, Moments& partial) {
        compute_sparse_slice_moments(rows.nth_slice(task, task_rows), space, metric,
                                     ignored_columns, partial);
      },
      [&](auto partials) { merge_partials(moments, partials, executor); });
  return moments;
}

}  // namespace

Moments compute_moments(const Selection& rows, const Options& options, Executor& executor) {
  if (rows.accelerator != nullptr) return rows.accelerator->compute_moments(rows, nullptr);
  const std::vector<double> weights =
      options.start.scale.empty() ? expand_source_values(options.encoding, options.feature_weight)
                                  : options.start.scale;
  std::vector<Index> ignored_columns;
  for (Index c = 0; std::ssize(weights) == rows.rows->columns && c < std::ssize(weights); ++c) {
    if (weights[c] == 0) ignored_columns.push_back(c);
  }
  if (rows.is_finite_sparse || (rows.sparse_values == SparseValues::with_nan &&
                                get_metric_traits(options.metric).supports_sparse_nan))
    return compute_sparse_moments(rows, nullptr, options.metric, ignored_columns, executor);
  return compute_dense_moments(rows, nullptr, options.metric, ignored_columns, executor);
}

Moments compute_moments(const Selection& rows, const MetricSpace& space, Executor& executor) {
  if (rows.accelerator != nullptr) return rows.accelerator->compute_moments(rows, &space);
  if (space.supports_nonzeros(rows))
    return compute_sparse_moments(rows, &space, space.metric, space.ignored_columns, executor);
  return compute_dense_moments(rows, &space, space.metric, space.ignored_columns, executor);
}

}  // namespace detail

void Moments::merge(const Moments& other) {
  const auto columns = std::ssize(other.mean);
  if (columns == 0) return;
  if (mean.empty()) detail::clear_moments(*this, columns);
  for (const auto* partial :
       {&other.weight, &other.squares, &other.min, &other.max, &std::as_const(mean)}) {
    if (std::ssize(*partial) != columns)
      detail::throw_invalid_argument("one chunk has ", columns,
                                     " columns, but the rows before it have ", partial->size());
  }
  detail::merge_columns(*this, other, 0, columns);
}

}  // namespace somite
