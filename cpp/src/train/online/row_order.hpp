// Chooses the row and the weight of each online step.
#pragma once

#include <somite/options.hpp>

#include "base/random.hpp"
#include "data/selection.hpp"

namespace somite::detail {

/// Unless the order is given, rows are drawn in proportion to their weights and all steps have the
/// mean weight. One step of a large weight would overwrite a neighborhood, which repeated rows,
/// distributed over the epoch, do not.
class RowOrder {
 public:
  /// A step's weight is multiplied by `weight_scale`.
  RowOrder(const Selection& rows, Order order, const Random& random, double weight_scale);

  /// Returns the rows for the steps `first .. first + count` of an epoch, valid until the next
  /// call. The `extra` rows replace a fraction of the steps that corresponds to their weight.
  Selection select_rows(Index first, Index count, const RowSample& extra = {});

 private:
  [[nodiscard]] Index draw_index(Index step) const;

  Selection rows_;
  Order order_;
  Random random_;
  double weight_scale_;
  double total_weight_;
  std::vector<double> cumulative_weights_;  ///< Empty if all weights are equal.
  RowSample steps_;
};

}  // namespace somite::detail
