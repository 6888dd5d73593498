#include "serialization/migration.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace somite::detail {
namespace {

Range get_version_1_default_sigma(const Options& options, const Grid& grid) {
  if (options.start.sigma) return {*options.start.sigma};
  const bool is_gaussian = options.neighborhood == Neighborhood::gaussian;
  const double cutoff = options.cutoff.value_or(std::numeric_limits<double>::infinity());
  const double end = is_gaussian ? std::max(0.7, 1.5 / cutoff) : 1.5 / std::min(cutoff, 1.0);
  const auto side = static_cast<double>(std::max(grid.shape().rows, grid.shape().cols));
  const bool is_ordered = options.init == Init::pca || options.init == Init::given;
  return {std::max(is_ordered ? side / 4 : side / (is_gaussian ? 2 : 1), end), end};
}

}  // namespace

void migrate_from_version_1(Options& options, Model& model) {
  if (options.start.grid) options.start.metric = options.metric;
  if (!options.start.scale.empty()) options.start.scale_method = options.scale;
  if (model.checkpoint)
    model.checkpoint->default_sigma = get_version_1_default_sigma(options, model.grid);
  // Version 1 subtracted the unweighted mean of `row * scale`, which is the projection on `1 /
  // scale`.
  if (options.metric == Metric::correlation && !model.scale.empty()) {
    const double largest = std::ranges::max(model.scale);
    for (const double scale : model.scale)
      model.centering_direction.push_back(scale > 0 ? largest / scale : 0);
  }
}

}  // namespace somite::detail
