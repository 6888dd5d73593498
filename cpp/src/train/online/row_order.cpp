#include "train/online/row_order.hpp"

#include <algorithm>
#include <functional>
#include <numeric>
#include <span>

namespace somite::detail {
namespace {

/// The index of the interval that contains `fraction` of the total.
Index find_interval(const std::vector<double>& cumulative, double fraction) {
  return std::upper_bound(cumulative.begin(), cumulative.end() - 1, fraction * cumulative.back()) -
         cumulative.begin();
}

}  // namespace

RowOrder::RowOrder(const Selection& rows, Order order, const Random& random, double weight_scale)
    : rows_(rows),
      order_(order),
      random_(random),
      weight_scale_(weight_scale),
      total_weight_(rows.weight(0) * static_cast<double>(rows.count)) {
  const std::span weights(rows.weights, rows.weights != nullptr ? rows.count : 0);
  if (order == Order::given ||
      std::ranges::adjacent_find(weights, std::not_equal_to()) == weights.end())
    return;
  cumulative_weights_.resize(rows.count);
  std::partial_sum(weights.begin(), weights.end(), cumulative_weights_.begin());
  total_weight_ = cumulative_weights_.back();
}

Index RowOrder::draw_index(Index step) const {
  const Index count = rows_.count;
  Index index = 0;
  if (order_ == Order::random) {
    index = random_.draw_index(step, count);
  } else if (step < count) {
    index = random_.permute_index(step, count);
  } else {  // An epoch that is longer than the pool shuffles it again.
    index =
        Random(random_.draw_bits(step / count), Purpose::order).permute_index(step % count, count);
  }
  if (cumulative_weights_.empty()) return index;
  return find_interval(
      cumulative_weights_,
      (static_cast<double>(index) + random_.draw_uniform(~step)) / static_cast<double>(count));
}

Selection RowOrder::select_rows(Index first, Index count, const RowSample& extra) {
  const bool is_weighted = rows_.weights != nullptr || weight_scale_ != 1;
  steps_.weights.assign(is_weighted ? count : 0,
                        total_weight_ / static_cast<double>(rows_.count) * weight_scale_);
  if (order_ == Order::given) {
    Selection slice = rows_.slice(first, count);
    if (!is_weighted) return slice;
    for (Index i = 0; i < count; ++i) steps_.weights[i] = slice.weight(i) * weight_scale_;
    slice.weights = steps_.weights.data();
    return slice;
  }
  steps_.rows.resize(count);
  for (Index i = 0; i < count; ++i) steps_.rows[i] = rows_.row(draw_index(first + i));
  if (!extra.rows.empty()) {
    std::vector<double> cumulative = extra.weights;
    cumulative.push_back(total_weight_);
    std::partial_sum(cumulative.begin(), cumulative.end(), cumulative.begin());
    const Random random(random_.draw_bits(-1), Purpose::order);
    for (Index i = 0; i < count; ++i) {
      const double fraction = random.draw_uniform(first + i);
      if (fraction * cumulative.back() < cumulative[extra.rows.size() - 1])
        steps_.rows[i] = extra.rows[find_interval(cumulative, fraction)];
    }
  }
  return steps_.select_from(rows_);
}

}  // namespace somite::detail
