#include "metric/metric_reader.hpp"

#include <cmath>

#include "base/errors.hpp"

namespace somite::detail {

void throw_zero_norm(const Selection& rows, Index i, Metric metric) {
  throw_invalid_argument(
      "row ", rows.global_index(i),
      get_metric_traits(metric).centers_rows ? " is constant" : " is a zero vector",
      ", so it has no direction for metric '", name(metric), "' to train on");
}

void MetricReader::check_zero_norm(const Selection& rows, Index i) const {
  if (use_ == Use::training && rows.weight(i) > 0) throw_zero_norm(rows, i, space_->metric);
}

Block MetricReader::read(const Selection& rows) {
  if (!modifies_rows()) return reader_.read(rows);
  Block block = reader_.read_copy(rows);
  if (space_->is_angular()) block.zero_norm_flags = zero_norm_flags_.reserve(rows.count);
  for (Index i = 0; i < rows.count; ++i) {
    block.visit_type([&]<class T>(T) {
      T* const row = reader_.get_copy<T>() + (i * block.stride);
      for (const Index c : space_->masked_columns) {
        if (!std::isinf(row[c])) row[c] = 0;
      }
    });
    if (!space_->is_angular()) continue;
    const Index non_nan_count = block.count_non_nan(i);
    const bool is_normalized = space_->traits.normalize_row(
        reader_.get_copy<double>() + (i * block.stride), non_nan_count,
        block.count_observed(i, non_nan_count, space_->ignored_columns), *space_);
    zero_norm_flags_[i] = is_normalized ? 0 : 1;
    if (!is_normalized) check_zero_norm(rows, i);
  }
  return block;
}

bool MetricReader::read(const Selection& rows, Index i, SparseRow& out) const {
  out.read(*rows.rows, rows.row(i));
  if (!space_->is_angular() || space_->traits.normalize_sparse_row(out, *space_)) return true;
  check_zero_norm(rows, i);
  return false;
}

}  // namespace somite::detail
