// The online training loop: row order, history, callbacks and checkpoints.
#include <algorithm>
#include <cmath>

#include "base/errors.hpp"
#include "base/random.hpp"
#include "metric/prepared_codebook.hpp"
#include "statistics/pool.hpp"
#include "train/distant_groups.hpp"
#include "train/fit.hpp"
#include "train/online/row_order.hpp"
#include "train/online/updater.hpp"

namespace somite::detail {
namespace {

std::unique_ptr<OnlineUpdater> create_updater(const OnlineUpdateContext& context,
                                              const Selection& rows, const Codebook& start) {
  if (context.space.is_packed()) return create_packed_updater(context, start);
  return (context.space.supports_nonzeros(rows) && rows.is_finite_sparse
              ? create_sparse_updater
              : create_dense_updater)(context, start);
}

/// Returns the steps per run: enough to amortize its setup, and few enough to stay cached and
/// cancellable.
Index choose_run_length(const OnlineUpdater& updater, const Grid& grid, const Selection& rows) {
  const Index columns = rows.values_per_row();
  return updater.block_size() *
         std::max<Index>(1, std::min({Index{4096}, 131072 / columns,
                                      (Index{1} << 27U) / (grid.units() * columns)}) /
                                updater.block_size());
}

class OnlineFit {
 public:
  OnlineFit(const Fit& fit, Model model)
      : fit_(fit),
        model_(std::move(model)),
        epoch_length_(fit.source.moments().rows),
        updater_(create_updater({model_.grid, fit.space, fit.moments, fit.source.resident_rows(),
                                 fit.schedule, NeighborhoodFunction(fit.options), fit.executor},
                                fit.source.resident_rows(), *model_.codebook)),
        distant_search_step_(get_distant_search_time(fit, model_.grid)) {
    if (distant_search_step_ > 0)
      distant_search_step_ -= distant_search_step_ % updater_->block_size();
    // The default rate applies to a row of mean weight, whatever the magnitude of the weights.
    if (const Moments& moments = fit.source.moments(); !fit.options.learning_rate)
      model_.mean_weight = moments.total_weight / static_cast<double>(moments.counted);
    if (!model_.checkpoint) return;
    last_snapshot_step_ = model_.checkpoint->done;
    const std::vector<double>& state = model_.checkpoint->working;
    const auto is_finite = [](double value) { return std::isfinite(value); };
    if (state.size() < 3 ||
        !(state[0] >= 0 && state[0] <= static_cast<double>(last_snapshot_step_)) ||
        !std::all_of(state.begin(), state.end(), is_finite))
      throw_invalid_argument(
          "the checkpoint is damaged: checkpoint.working has an invalid size or value");
    step_ = static_cast<Index>(state[0]);
    errors_ = {state[1], state[2]};
    updater_->restore_state(std::span(state).subspan(3));
    model_.history.resize(std::min<Index>(std::ssize(model_.history), step_ / epoch_length_));
    fit.source.resample(fit.options.order == Order::given ? 0 : step_ / epoch_length_);
    distant_ = restore_distant_groups(fit, model_);
    model_.checkpoint.reset();
  }

  Model run() {
    while (!is_finished()) {
      const Index start = step_ / epoch_length_ * epoch_length_;
      if (fit_.options.order != Order::given) {
        fit_.source.resample(start / epoch_length_);
        run_range(fit_.source.resident_rows(), start, epoch_length_);
        continue;
      }
      fit_.source.stream([&](const Selection& chunk) {
        const Index first = fit_.source.is_fully_resident() && chunk.count == epoch_length_
                                ? 0
                                : chunk.global_index(0);
        run_range(chunk, start + first, std::min(chunk.count, epoch_length_ - first));
        return !is_finished();
      });
    }
    return std::move(*result_);
  }

 private:
  [[nodiscard]] bool is_finished() const { return result_.has_value(); }

  /// A pool's weights represent all rows, but a step must have the weight of one row.
  [[nodiscard]] double get_weight_scale(const Selection& rows) const {
    if (fit_.options.order == Order::given) return 1 / model_.mean_weight;
    return static_cast<double>(rows.count) / static_cast<double>(epoch_length_) /
           model_.mean_weight;
  }

  /// Runs those of the steps `start .. start + count` that are not yet completed.
  void run_range(const Selection& rows, Index start, Index count) {
    RowOrder order(rows, fit_.options.order,
                   Random(fit_.options.random_state, Purpose::order, start / epoch_length_),
                   get_weight_scale(rows));
    const Index length = choose_run_length(*updater_, model_.grid, rows);
    while (!is_finished() && step_ < start + count) {
      // Each epoch of a stream has another pool, in which the rows have other indices.
      const bool has_new_pool = step_ == start && !fit_.source.is_fully_resident();
      if (step_ == distant_search_step_ ||
          (has_new_pool && distant_search_step_ >= 0 && step_ > distant_search_step_))
        search_distant_groups();
      Index end = std::min({start + count, fit_.schedule.length,
                            (step_ / updater_->block_size() * updater_->block_size()) + length});
      if (step_ < distant_search_step_) end = std::min(end, distant_search_step_);
      const Index callback_step = get_next_callback_step();
      // A run may end only at a block boundary. For a callback inside a block, the steps are run
      // speculatively and then rolled back.
      const Index block_start =
          std::max(step_, callback_step / updater_->block_size() * updater_->block_size());
      const bool is_speculative = callback_step < end && block_start == step_;
      if (callback_step < end) end = is_speculative ? callback_step : block_start;
      const Selection steps = order.select_rows(step_ - start, end - step_, distant_);
      if (is_speculative) {
        run_speculatively(steps, end);
      } else {
        updater_->run_steps(steps, step_, errors_);
        complete_steps(end, end == callback_step);
      }
    }
  }

  void search_distant_groups() {
    Model model = model_;
    model.codebook = std::make_shared<const Codebook>(updater_->export_codebook());
    // Measuring a row for the sampler costs about a tenth of a step, so a short fit measures fewer.
    const Selection& rows = fit_.source.resident_rows();
    const Index row_count = std::min({rows.count, default_sample_size, fit_.schedule.length / 2});
    const RowSample candidates = draw_stratified_sample(
        rows, row_count, Random(fit_.options.random_state, Purpose::candidates));
    const Sampler sampler(candidates.select_from(rows), fit_.space, fit_.moments.mean, 0,
                          fit_.options.random_state, fit_.executor);
    const auto draw_sample = [&](Index count, Index epoch) {
      return sampler.draw(count, epoch, fit_.executor);
    };
    distant_ =
        find_distant_groups(fit_, draw_sample, row_count,
                            *create_cpu_backend(model, fit_.options, fit_.executor), model.grid);
  }

  [[nodiscard]] Index get_next_callback_step() const {
    if (!fit_.callback) return fit_.schedule.length;
    const Index interval = fit_.callback_every > 0 ? fit_.callback_every : epoch_length_;
    return std::min(fit_.schedule.length,
                    last_snapshot_step_ + std::min(interval - (last_snapshot_step_ % interval),
                                                   fit_.schedule.length));
  }

  void complete_steps(Index t, bool needs_snapshot) {
    step_ = t;
    if (t % epoch_length_ == 0 && !fit_.source.is_fully_resident()) distant_ = {};
    fit_.executor.advance(t, fit_.schedule.length);
    const bool is_last = t == fit_.schedule.length;
    if (t % epoch_length_ == 0 || is_last) {
      model_.history.push_back(
          {errors_.weight > 0 ? errors_.total / errors_.weight : 0, fit_.schedule.sigma.at(t - 1)});
      errors_ = {};
    }
    if (needs_snapshot) emit_snapshot(t, is_last ? std::vector<double>() : serialize_state());
  }

  void run_speculatively(const Selection& steps, Index t) {
    const std::vector<double> saved_state = serialize_state();
    Tally ignored_errors;
    updater_->run_steps(steps, step_, ignored_errors);
    emit_snapshot(t, saved_state);
    updater_->restore_state(std::span(saved_state).subspan(3));
  }

  [[nodiscard]] std::vector<double> serialize_state() const {
    std::vector<double> values{static_cast<double>(step_), errors_.total, errors_.weight};
    updater_->save_state(values);
    return values;
  }

  void emit_snapshot(Index t, std::vector<double> updater_state) {
    last_snapshot_step_ = t;
    Model model = model_;
    model.codebook = std::make_shared<const Codebook>(updater_->export_codebook());
    model.sigma = fit_.schedule.sigma.at(t - 1);
    model.learning_rate = fit_.schedule.rate.at(t - 1);
    const bool is_last = t == fit_.schedule.length;
    if (!is_last) model.checkpoint = fit_.create_checkpoint(t, distant_, std::move(updater_state));
    const bool is_callback_step = fit_.callback_every == 0 || t % fit_.callback_every == 0;
    const Index count = fit_.callback_every > 0 ? t : ceil_div(t, epoch_length_);
    if ((is_callback_step && fit_.invoke_callback(model, count)) || is_last)
      result_ = std::move(model);
  }

  const Fit& fit_;
  Model model_;
  Index epoch_length_;  ///< In steps.
  std::unique_ptr<OnlineUpdater> updater_;
  Index distant_search_step_;
  RowSample distant_;
  Index step_ = 0;
  Index last_snapshot_step_ = 0;
  Tally errors_;
  std::optional<Model> result_;
};

}  // namespace

Model fit_online(const Fit& fit, Model model) { return OnlineFit(fit, std::move(model)).run(); }

Model partial_fit_online(const Options& options, Model model, const MetricSpace& space,
                         const Selection& rows, const Moments& moments, Executor& executor) {
  const Schedule schedule{rows.count, Curve(model.sigma), Curve(model.learning_rate)};
  const Rows codebook = get_rows_view(*model.codebook, model.columns);
  const Selection units(codebook);
  const auto updater = create_updater(
      {model.grid, space, moments, units, schedule, NeighborhoodFunction(options), executor}, rows,
      *model.codebook);
  RowOrder order(rows, options.order,
                 Random(options.random_state, Purpose::order, -1 - model.updates),
                 1 / model.mean_weight);
  const Index length = choose_run_length(*updater, model.grid, rows);
  Tally errors;
  for (Index t = 0; t < rows.count; t += length) {
    updater->run_steps(order.select_rows(t, std::min(length, rows.count - t)), t, errors);
    executor.advance(t + length, rows.count);
  }
  model.codebook = std::make_shared<const Codebook>(updater->export_codebook());
  model.updates += rows.count;
  model.checkpoint.reset();
  return model;
}

}  // namespace somite::detail
