// A codebook as a metric space compares it, and the exact distance to each unit.
#pragma once

#include <array>
#include <memory>
#include <span>

#include "data/codebook.hpp"
#include "metric/metric_reader.hpp"

namespace somite::detail {

class PreparedCodebook {
 public:
  PreparedCodebook(std::shared_ptr<const Codebook> codebook, MetricSpace space);
  PreparedCodebook(const PreparedCodebook&) = delete;
  PreparedCodebook& operator=(const PreparedCodebook&) = delete;

  [[nodiscard]] const MetricSpace& space() const { return space_; }
  [[nodiscard]] Index count() const { return view_.rows; }
  [[nodiscard]] Index columns() const { return view_.columns; }
  /// The units as a `MetricReader` returns them.
  [[nodiscard]] const Block& block() const { return block_; }
  /// Null unless `space().is_packed()`.
  [[nodiscard]] const PackedCodebook* packed() const { return packed_.get(); }
  /// If so, the angular distance is not a Euclidean one, and no filter applies.
  [[nodiscard]] bool has_zero_norm_unit() const { return has_zero_norm_unit_; }

  /// The metric's reduction, for a complete row.
  [[nodiscard]] double compute_reduced_distance(const void* row, bool row_is_f64,
                                                Index unit) const {
    return reductions_[row_is_f64 ? 1 : 0](row, block_.untyped_row(unit), space_.scale.data(),
                                           columns());
  }
  /// The metric's reduction over the columns in which `row` is not NaN.
  [[nodiscard]] double reduce_skipping_nan(const void* row, bool row_is_f64, Index unit) const {
    return masked_reductions_[row_is_f64 ? 1 : 0](row, block_.untyped_row(unit),
                                                  space_.scale.data(), columns());
  }
  /// For any row and metric.
  [[nodiscard]] double compute_reduced_distance(const Block& rows, Index i, Index non_nan_count,
                                                Index unit) const {
    if (uses_reduction(rows, i, non_nan_count))
      return compute_reduced_distance(rows.untyped_row(i), rows.f64, unit);
    return space_.traits.compute_distance(*this, rows, i, non_nan_count, unit);
  }

  [[nodiscard]] Index count_observed(const Block& rows, Index i, Index non_nan_count) const {
    return rows.count_observed(i, non_nan_count, space_.ignored_columns);
  }
  [[nodiscard]] double finalize_distance(double reduced_distance, Index observed_count) const {
    return space_.finalize_distance(reduced_distance, observed_count);
  }

  /// Writes the distances from row `i` to the units from `first_unit` on: NaN if the row has no
  /// observed value. Returns false if a distance overflows.
  bool compute_distances(const Block& rows, Index i, Index non_nan_count, Index first_unit,
                         std::span<double> out) const;

  /// Returns whether the reduced distance of row `i` is the metric's plain reduction.
  [[nodiscard]] bool uses_reduction(const Block& rows, Index i, Index non_nan_count) const {
    return non_nan_count == columns() && space_.traits.reduction && !has_zero_norm_unit_ &&
           !rows.has_zero_norm(i);
  }

 private:
  std::shared_ptr<const Codebook> codebook_;
  Rows view_;
  MetricSpace space_;
  MetricReader reader_;
  Block block_;
  std::shared_ptr<const PackedCodebook> packed_;
  bool has_zero_norm_unit_ = false;
  std::array<ExactReduction, 2> reductions_{};  ///< For rows of float32 and of float64.
  std::array<ExactReduction, 2> masked_reductions_{};
};

}  // namespace somite::detail
