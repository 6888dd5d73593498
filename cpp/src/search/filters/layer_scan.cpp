// The filter for a mixture of Euclidean and Manhattan layers: the dense scan, in coordinates that
// include each layer's factor. Rows with missing values go to the exact scan.
#include <algorithm>
#include <cmath>
#include <utility>

#include "search/filters/box_tree_search.hpp"
#include "search/filters/exact_scan.hpp"

namespace somite::detail {
namespace {

class LayerScanFilter final : public Filter {
 public:
  LayerScanFilter(const PreparedCodebook& codebook, AffineTransform transform, MixedLayers layers,
                  std::unique_ptr<const Filter> exact_scan, Executor& executor)
      : transform_(std::move(transform)),
        layers_(std::move(layers)),
        tree_(codebook, transform_, executor),
        exact_scan_(std::move(exact_scan)) {}

  IndexList resolve_rows(const Query& query, IndexList rows,
                         SearchScratch& scratch) const override {
    rows = BoxTreeSearch(tree_, transform_, false, &layers_, query, scratch).resolve_rows(rows);
    return exact_scan_->resolve_rows(query, rows, scratch);
  }

 private:
  AffineTransform transform_;
  MixedLayers layers_;
  BoxTree tree_;
  std::unique_ptr<const Filter> exact_scan_;
};

std::vector<ColumnRun> find_column_runs(const std::vector<Reduction>& reductions) {
  std::vector<ColumnRun> runs;
  for (Index c = 0; c < std::ssize(reductions); ++c) {
    if (runs.empty() || runs.back().reduction != reductions[c])
      runs.push_back({c, c, reductions[c]});
    runs.back().end = c + 1;
  }
  return runs;
}

}  // namespace

std::unique_ptr<const Filter> create_layer_filter(const PreparedCodebook& codebook,
                                                  std::unique_ptr<const Filter> exact_scan,
                                                  Executor& executor) {
  const MetricSpace& space = codebook.space();
  if (space.traits.reduction || space.layers.empty()) return exact_scan;
  std::vector<double> scale(space.columns());
  std::vector<Reduction> reductions(scale.size(), Reduction::squared_l2);
  for (const MetricLayer& layer : space.layers) {
    const bool is_l1 = layer.traits->reduction == Reduction::l1;
    // Within this range and that of `l1_weight`, no distance that matters overflows or underflows.
    if ((!is_l1 && layer.traits != &get_metric_traits(Metric::euclidean)) ||
        !(layer.factor > 1e-100 && layer.factor < 1e100))
      return exact_scan;
    for (const Index c : layer.columns) {
      scale[c] = space.scale[c] * (is_l1 ? layer.factor : std::sqrt(layer.factor));
      if (!std::isnormal(scale[c])) return exact_scan;
      if (is_l1) reductions[c] = Reduction::l1;
    }
  }
  std::vector<ColumnRun> runs = find_column_runs(reductions);
  // Each run has an overhead in each node, which only a larger map repays.
  if (codebook.count() < 48 + (16 * std::ssize(runs))) return exact_scan;
  AffineTransform transform(codebook, scale, executor);
  if (!transform.is_valid()) return exact_scan;
  const Index column = std::ranges::max_element(scale) - scale.begin();
  const double l1_weight = transform.get_view<double>().factor[column] / scale[column];
  if (!(l1_weight > 1e-10 && l1_weight < 1e15)) return exact_scan;
  return std::make_unique<LayerScanFilter>(
      codebook, std::move(transform), MixedLayers{std::move(runs), static_cast<float>(l1_weight)},
      std::move(exact_scan), executor);
}

}  // namespace somite::detail
