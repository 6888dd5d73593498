#include "metric/prepared_codebook.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "metric/row_batch.hpp"

namespace somite::detail {

PreparedCodebook::PreparedCodebook(std::shared_ptr<const Codebook> codebook, MetricSpace space)
    : codebook_(std::move(codebook)),
      view_(get_rows_view(*codebook_, space.columns())),
      space_(std::move(space)),
      reader_(&space_),
      block_(reader_.read(Selection(view_))) {
  for (Index unit = 0; space_.is_angular() && unit < count(); ++unit)
    has_zero_norm_unit_ = has_zero_norm_unit_ || block_.has_zero_norm(unit);
  if (space_.is_packed()) packed_ = std::make_shared<const PackedCodebook>(block_, space_);
  if (!space_.traits.reduction) return;
  const auto get_reductions = [&](bool skip_nan) {
    const auto get_reduction = get_kernels().get_exact_reduction;
    return std::array{get_reduction(space_.reduction(), false, block_.f64, skip_nan),
                      get_reduction(space_.reduction(), true, block_.f64, skip_nan)};
  };
  reductions_ = get_reductions(false);
  masked_reductions_ = get_reductions(true);
}

bool PreparedCodebook::compute_distances(const Block& rows, Index i, Index non_nan_count,
                                         Index first_unit, std::span<double> out) const {
  const Index observed_count = count_observed(rows, i, non_nan_count);
  if (observed_count == 0) {
    std::ranges::fill(out, std::numeric_limits<double>::quiet_NaN());
    return true;
  }
  Index unit = first_unit;
  if (uses_reduction(rows, i, non_nan_count)) {
    const ExactReduction reduce = reductions_[rows.f64 ? 1 : 0];
    const void* const row = rows.untyped_row(i);
    for (double& value : out)
      value = reduce(row, block_.untyped_row(unit++), space_.scale.data(), non_nan_count);
  } else if (packed_) {
    const auto batch = create_row_batch(*packed_, 1);
    batch->add_row(rows, i, non_nan_count);
    std::copy_n(batch->compute_distances(0, first_unit, std::ssize(out)), out.size(), out.begin());
  } else {
    for (double& value : out)
      value = space_.traits.compute_distance(*this, rows, i, non_nan_count, unit++);
  }
  for (double& value : out) value = finalize_distance(value, observed_count);
  return std::ranges::none_of(out, [](double value) { return std::isinf(value); });
}

}  // namespace somite::detail
