#include "metric/callable/callable.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "base/errors.hpp"
#include "metric/row_batch.hpp"

namespace somite::detail {

namespace {

class CallableBatch final : public RowBatch {
 public:
  /// A function that broadcasts rows against units then needs about 32 MB per temporary array.
  CallableBatch(const PackedCodebook& units, Index max_row_count)
      : units_(units),
        space_(units.space()),
        max_row_count_(std::min(
            max_row_count, std::max<Index>((1 << 22) / (units.count() * space_.columns()), 8))) {}

  [[nodiscard]] Index get_tile_size() const override { return units_.padded_count(); }
  [[nodiscard]] bool is_full() const override { return std::ssize(indices_) >= max_row_count_; }
  void clear() override {
    indices_.clear();
    rows_.clear();
  }

  void add_row(const Block& block, Index i, Index /*non_nan_count*/) override {
    indices_.push_back(block.source.global_index(i));
    for (Index c = 0; c < space_.columns(); ++c)
      rows_.push_back(space_.scale[c] > 0 ? block.value(i, c) * space_.scale[c] : 0);
  }

  const double* compute_distances(Index j, Index first_unit, Index count) override {
    if (j == 0) call_function(first_unit, count);
    const std::span<const double> results = std::span(matrix_).subspan(j * count, count);
    distances_.assign(round_up(count, max_lanes), std::numeric_limits<double>::infinity());
    for (Index i = 0; i < count; ++i) {
      if (!(results[i] >= 0 && std::isfinite(results[i])))
        check_distance(results, i, j, first_unit);
      distances_[i] = std::max(results[i], 0.0);
    }
    return distances_.data();
  }

 private:
  void call_function(Index first_unit, Index count) {
    const Index columns = space_.columns();
    vectors_.resize(count * columns);
    for (Index i = 0; i < count; ++i) {
      units_.copy_unit(first_unit + i, &vectors_[i * columns]);
      for (Index c = 0; c < columns; ++c) vectors_[(i * columns) + c] *= space_.scale[c];
    }
    matrix_.assign(indices_.size() * count, std::numeric_limits<double>::quiet_NaN());
    (*space_.parameters.function)(Rows::dense(rows_.data(), std::ssize(indices_), columns),
                                  Rows::dense(vectors_.data(), count, columns), matrix_);
  }

  /// Throws unless `results[i]` is a rounding error below 0, as `1 - similarity` can give.
  void check_distance(std::span<const double> results, Index i, Index j, Index first_unit) const {
    if (results[i] < 0 && results[i] > -1e-6 * std::max(1.0, std::ranges::max(results))) return;
    const auto row = std::span(rows_).subspan(j * space_.columns(), space_.columns());
    const bool has_missing = std::ranges::any_of(row, [](double x) { return std::isnan(x); });
    const bool is_nan = std::isnan(results[i]);
    throw_invalid_argument(
        "the metric callable returned ", is_nan ? "NaN" : std::to_string(results[i]), " for row ",
        indices_[j], " and unit ", first_unit + i, ", expected a finite distance of at least 0",
        is_nan && has_missing ? "; the row has missing values, which the callable must skip" : "");
  }

  const PackedCodebook& units_;
  const MetricSpace& space_;
  Index max_row_count_;
  std::vector<Index> indices_;
  std::vector<double> rows_;
  std::vector<double> vectors_;
  std::vector<double> matrix_;
  std::vector<double> distances_;
};

std::unique_ptr<RowBatch> create_callable_batch(const PackedCodebook& units, Index max_row_count) {
  return std::make_unique<CallableBatch>(units, max_row_count);
}

}  // namespace

const MetricTraits callable_traits{.compute_distance = compute_packed_distance,
                                   .create_row_batch = create_callable_batch};

}  // namespace somite::detail
