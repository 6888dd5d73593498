// The filter that computes distances by differences, to the units of a `BoxTree` whose boxes are
// near enough. It supports any reduction, and rows with missing values unless the metric is
// angular. It tries 16-bit coordinates first, and then float32 ones, which have any magnitude.
#include "search/filters/box_tree_search.hpp"

namespace somite::detail {
namespace {

class DenseScanFilter final : public Filter {
 public:
  DenseScanFilter(const SearchIndex& index, Executor& executor)
      : tree_(index.units(), index.transform(), executor) {
    // An epoch of few rows has a smooth map, whose units 16 bits cannot distinguish.
    const EpochSearchState* const epoch = index.epoch();
    if (!index.transform().has_distant_units() &&
        (epoch == nullptr || epoch->row_count >= 4 * index.units().count()))
      tree_.quantize_nodes(index.units().space().reduction(), index.transform(), executor);
  }

  IndexList resolve_rows(const Query& query, IndexList rows,
                         SearchScratch& scratch) const override {
    for (const bool is_quantized : {true, false}) {
      if (rows.empty() || (is_quantized && !tree_.has_quantized_nodes())) continue;
      rows = BoxTreeSearch(tree_, query.index.transform(), is_quantized, nullptr, query, scratch)
                 .resolve_rows(rows);
    }
    return rows;
  }

 private:
  BoxTree tree_;
};

}  // namespace

std::unique_ptr<const Filter> create_dense_scan_filter(const SearchIndex& index, const SearchPlan&,
                                                       Executor& executor) {
  return std::make_unique<DenseScanFilter>(index, executor);
}

}  // namespace somite::detail
