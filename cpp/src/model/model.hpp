// The result of a fit, as plain data. The model file stores it with the options and column names.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <somite/results.hpp>
#include <somite/sums.hpp>
#include <vector>

#include "data/codebook.hpp"
#include "metric/angular.hpp"
#include "model/stored_clusters.hpp"

namespace somite::detail {

/// The state of an unfinished fit, at a callback.
struct Checkpoint {
  std::int64_t done = 0;  ///< Completed batch epochs or online steps.
  std::int64_t rows = 0;  ///< The data's row count, to reject a resume on other data.
  /// The online updater's internal state, which has more precision than the codebook.
  std::vector<double> working{};
  Range default_sigma{};  ///< Stored, so that a release with other defaults resumes the same fit.
  /// The rows of distant groups and their extra weights: see train/distant_groups.hpp.
  std::vector<std::int64_t> distant_rows{};
  std::vector<double> distant_weights{};
};

/// Represents earlier rows whose sums were not saved, by their codebook and the batch rule's
/// denominators.
struct Prior {
  std::shared_ptr<const Codebook> codebook{};
  std::vector<double> weights{};  ///< Per unit or, if values were missing, per unit and column.
};

struct Model {
  Grid grid;
  std::int64_t columns = 0;
  std::shared_ptr<const Codebook> codebook{};
  std::vector<double> scale{};
  /// Correlation subtracts a multiple of this vector from each row. Empty means all ones.
  std::vector<double> centering_direction{};
  MetricParameters metric_parameters{};
  std::optional<Magnitude> magnitude{};  ///< The training rows' mean, under an angular metric.
  std::vector<Epoch> history{};
  double sigma = 1;          ///< The last radius used.
  double learning_rate = 0;  ///< The last rate used; 0 in batch.
  double mean_weight = 1;    ///< The row weight at which a step uses exactly that rate.
  std::int64_t updates = 0;  ///< Online steps taken by `partial_fit`, which seed its next order.
  std::shared_ptr<const Sums> sums{};  ///< Null if there are none.
  std::optional<Prior> prior{};
  std::optional<Checkpoint> checkpoint{};
  std::optional<double> outlier_threshold{};
  std::vector<double> unit_outlier_thresholds{};  ///< If not empty, these apply instead.
  std::shared_ptr<const Clusters> clusters{};     ///< Null if there are none.
  /// Each categorical column's indicators after its first. They follow from `Options::encoding`.
  std::vector<Index> trailing_indicators{};
};

/// Returns the metric space in which the model's units are compared.
MetricSpace create_metric_space(const Model& model, Metric metric);

/// The part of `validate_model` that concerns the outlier thresholds.
void check_outlier_thresholds(const Model& model);

/// Throws std::invalid_argument unless the model's fields are consistent and in range.
void validate_model(const Model& model, Metric metric);

}  // namespace somite::detail
