// Online steps for layers, Tanimoto, DTW and a callable, on a float64 copy of the codebook.
#include <algorithm>
#include <cmath>
#include <limits>

#include "base/errors.hpp"
#include "metric/dtw/dtw.hpp"
#include "metric/row_batch.hpp"
#include "train/online/updater.hpp"

namespace somite::detail {
namespace {

class PackedUpdater final : public OnlineUpdater {
 public:
  PackedUpdater(const OnlineUpdateContext& context, const Rows& start)
      : context_(context),
        is_float64_(start.dtype == DType::float64),
        reader_(&context.space, true, Use::training),
        units_(reader_.read(Selection(start)), context.space),
        batch_(create_row_batch(units_, 1)),
        aligner_(units_),
        smoother_(create_smoother(context.grid, context.neighborhood)),
        rates_(units_.padded_count() + max_lanes, 0) {}

  void run_steps(const Selection& rows, Index t, Tally& errors) override {
    const Block block = reader_.read(rows);
    for (Index i = 0; i < rows.count; ++i) {
      const Index non_nan_count = block.count_non_nan(i);
      const double weight = rows.weight(i);
      if (weight == 0 ||
          block.count_observed(i, non_nan_count, context_.space.ignored_columns) == 0)
        continue;
      batch_->clear();
      batch_->add_row(block, i, non_nan_count);
      const ArgMin<double> winner = get_kernels().f64.find_min(
          batch_->compute_distances(0, 0, units_.count()), units_.count());
      if (std::isinf(winner.value))
        throw_invalid_argument(
            "row ", rows.global_index(i),
            " is too far from the map: its distance leaves the range of float64");
      errors.total += weight * winner.value;
      errors.weight += weight;
      smoother_->compute_rates(
          winner.index,
          {context_.schedule.sigma.at(t + i), context_.schedule.rate.at(t + i), weight},
          rates_.data());
      if (context_.space.warps) aligner_.align_row(block, i, winner.index);
      units_.move_units(rates_.data(),
                        context_.space.warps ? aligner_.means.data() : block.row<double>(i));
      context_.executor.poll();
    }
  }

  [[nodiscard]] Codebook export_codebook() const override {
    std::vector<double> values;
    save_state(values);
    for (Index first = 0; first < std::ssize(values); first += context_.space.columns()) {
      for (const Index c : context_.space.masked_columns)
        values[first + c] = std::numeric_limits<double>::quiet_NaN();
    }
    if (is_float64_) return values;
    return std::vector<float>(values.begin(), values.end());
  }

  void save_state(std::vector<double>& out) const override {
    const Index start = std::ssize(out);
    const Index columns = context_.space.columns();
    out.resize(start + (units_.count() * columns));
    for (Index unit = 0; unit < units_.count(); ++unit)
      units_.copy_unit(unit, &out[start + (unit * columns)]);
  }

  void restore_state(std::span<const double> state) override {
    if (std::ssize(state) != units_.count() * context_.space.columns())
      throw_invalid_argument("checkpoint.working has ", state.size(),
                             " updater values, so the unfinished fit does not match this data");
    const Rows view = Rows::dense(state.data(), units_.count(), context_.space.columns());
    units_.assign(reader_.read(Selection(view)));
  }

 private:
  OnlineUpdateContext context_;
  bool is_float64_;
  MetricReader reader_;
  PackedCodebook units_;
  std::unique_ptr<RowBatch> batch_;
  RowAligner aligner_;
  std::unique_ptr<Smoother> smoother_;
  Buffer<double> rates_;
};

}  // namespace

std::unique_ptr<OnlineUpdater> create_packed_updater(const OnlineUpdateContext& context,
                                                     const Codebook& start) {
  return std::make_unique<PackedUpdater>(context, get_rows_view(start, context.space.columns()));
}

}  // namespace somite::detail
