#include "model/denominators.hpp"

#include <algorithm>
#include <cmath>

namespace somite::detail {

std::vector<double> compute_denominators(const Smoother& smoother, const Sums& sums,
                                         const std::optional<Prior>& prior, Executor& executor) {
  const std::vector<double>& weights =
      sums.column_weights.empty() ? sums.weights : sums.column_weights;
  const Index width = std::ssize(weights) / sums.units;
  std::vector<double> smoothed(weights.size());
  const auto store_block = [&](const SmoothedBlock& block) {
    for (Index i = 0; i < block.unit_count; ++i) {
      std::copy_n(block.values + (i * block.stride), block.value_count,
                  &smoothed[((block.first_unit + i) * width) + block.first_value]);
    }
  };
  smoother.smooth_field({weights.data(), width}, std::cref(store_block), executor);
  if (!prior) return smoothed;
  const Index prior_width = std::ssize(prior->weights) / sums.units;
  const Index total_width = std::max(width, prior_width);
  std::vector<double> totals(sums.units * total_width);
  for (Index i = 0; i < std::ssize(totals); ++i)
    totals[i] = smoothed[i * width / total_width] + prior->weights[i * prior_width / total_width];
  return totals;
}

std::vector<double> compute_coarse_weights(const Model& model, const Options& options) {
  std::vector<double> weights = model.prior ? model.prior->weights : std::vector<double>();
  if (model.sums) {
    const auto smoother = create_smoother(model.grid, NeighborhoodFunction(options));
    smoother->set_radius(model.sigma, 1e-16);
    Executor executor(options.n_threads);
    weights = compute_denominators(*smoother, *model.sums, model.prior, executor);
  }
  for (double& weight : weights)
    weight = std::exp2(std::round(2 * std::log2(std::min(weight, 1e300))) / 2);
  return weights;
}

}  // namespace somite::detail
