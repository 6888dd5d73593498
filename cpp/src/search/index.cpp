#include "search/index.hpp"

#include "search/row_patterns.hpp"

namespace somite::detail {

using FilterFactory = std::unique_ptr<const Filter>(const SearchIndex&, const SearchPlan&,
                                                    Executor&);
FilterFactory create_sparse_dot_filter, create_int8_filter, create_minimal_quantized_filter,
    create_quantized_filter, create_dense_scan_filter, create_masked_angular_filter,
    create_exact_scan_filter;

/// In the order of `FilterKind`.
constexpr std::array<FilterFactory*, filter_kind_count> filter_factories{
    nullptr,
    create_sparse_dot_filter,
    create_int8_filter,
    create_minimal_quantized_filter,
    create_quantized_filter,
    create_dense_scan_filter,
    create_masked_angular_filter,
    create_exact_scan_filter};

SearchIndex::SearchIndex(const Model& model, Metric metric, Executor& executor,
                         EpochSearchState* epoch)
    : units_(model.codebook, create_metric_space(model, metric)), epoch_(epoch) {
  if (units_.space().traits.reduction && (epoch == nullptr || !epoch->is_sparse))
    transform_ = AffineTransform(units_, units_.space().scale, executor);
  if (epoch == nullptr) return;
  statistics_.previous_axis_count = epoch->axis_count;
  // Many more rows would amortize a larger layout, which could be faster.
  statistics_.was_int8_fastest = epoch->row_count < 4 * epoch->int8_row_count;
}

SearchPlan SearchIndex::prepare(const Selection& rows, Index k, Executor& executor) const {
  if (statistics_.row_count < amortization_row_count && !units_.space().supports_nonzeros(rows))
    statistics_.row_count += rows.count;
  if (rows.count >= min_sampled_row_count && !units_.space().supports_nonzeros(rows))
    statistics_.row_patterns = find_row_patterns(rows);
  SearchPlan plan = get_plan(rows);
  // The minimal layout is never faster than the 8-bit filter, so it waits for unresolved rows.
  const bool is_int8_sufficient = !plan.layout.is_final && k <= max_int8_k;
  const Filter* const filter = build_filter(
      is_int8_sufficient ? plan.filters[0] : plan.get_filter_after_int8(), plan, executor);
  if (filter != nullptr && rows.count >= min_batch_row_count) {
    filter->calibrate(rows, k);
    plan = get_plan(rows);
  }
  build_filter(plan.filters[0], plan, executor);
  if (epoch_ == nullptr || !plan.layout.is_final) return plan;
  const bool uses_int8 = plan.filters[0] == FilterKind::int8;
  const bool allows_all_axes = 2 * statistics_.previous_axis_count >= axis_counts.back();
  epoch_->int8_row_count = uses_int8 && allows_all_axes ? epoch_->row_count : 0;
  if (plan.layout.max_axis_count > 0 || uses_int8)
    epoch_->axis_count = plan.axis_count > 0 && !uses_int8 ? plan.axis_count : axis_counts.back();
  return plan;
}

void SearchIndex::build_filters(Executor& executor) const {
  statistics_.row_count = amortization_row_count;
  const SearchPlan plan = plan_search(get_workload(false, amortization_row_count), statistics_);
  build_filter(plan.get_filter_after_int8(), plan, executor);
  // Single rows may turn to it later, and must not allocate.
  if (plan.layout.is_final && supports_int8(units_)) build_filter(FilterKind::int8, plan, executor);
}

const Filter* SearchIndex::build_filter(FilterKind kind, const SearchPlan& plan,
                                        Executor& executor) const {
  if (kind == FilterKind::none) return nullptr;
  const auto i = static_cast<std::size_t>(kind);
  return &filters_[i].get([&] { return filter_factories[i](*this, plan, executor); });
}

}  // namespace somite::detail
