#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>

#include "statistics/sampler.hpp"
#include "topology/neighborhood_function.hpp"
#include "train/batch_rule.hpp"
#include "train/distant_groups.hpp"
#include "train/fit.hpp"

namespace somite::detail {
namespace {

/// Returns the number of rows that `epoch` reads. Each unit averages the rows of about 2 pi sigma^2
/// units, and a few hundred rows estimate that mean accurately enough for the next epoch.
Index choose_epoch_row_count(const Fit& fit, const Grid& grid, Index epoch) {
  const Index total_row_count = fit.source.moments().rows;
  if (!fit.options.subsample || epoch + 1 == fit.schedule.length) return total_row_count;
  const NeighborhoodFunction function(fit.options);
  // A bounded neighborhood has about the total weight of a Gaussian of half its radius.
  const double support_radius = function.kind == Neighborhood::gaussian
                                    ? function.cutoff.value_or(2)
                                    : std::min(function.cutoff.value_or(1), 1.0);
  const double side = std::sqrt(2 * std::numbers::pi) * fit.schedule.sigma.at(epoch) *
                      std::min(support_radius / 2, 1.0);
  const auto clamp_side = [&](Index axis_size) {
    return std::clamp(side, 1.0, static_cast<double>(axis_size));
  };
  const double patch_count = static_cast<double>(grid.units()) /
                             (clamp_side(grid.shape().rows) * clamp_side(grid.shape().cols));
  const double min_row_count = std::max(1000.0, 150 * patch_count);
  // Sampling noise increases the topographic error, so epochs read more rows if the last epoch
  // dominates the cost anyway.
  const double budget_row_count =
      1.4 * static_cast<double>(total_row_count) * patch_count / static_cast<double>(grid.units());
  const double target_row_count =
      std::max(min_row_count, std::min({budget_row_count, 1500 * patch_count, 0x1p18}));
  const auto resident_count = static_cast<double>(fit.source.resident_rows().count);
  if (fit.source.is_fully_resident())
    return target_row_count < 0.75 * resident_count ? static_cast<Index>(target_row_count)
                                                    : total_row_count;
  // A pass over chunks or a cluster is far more expensive, so the pool is used whenever possible.
  return min_row_count < 8 * resident_count
             ? static_cast<Index>(std::min(target_row_count, resident_count))
             : total_row_count;
}

class EpochAccumulator {
 public:
  EpochAccumulator(const Fit& fit, const Model& model)
      : fit_(fit), grid_(model.grid), distant_(restore_distant_groups(fit, model)) {
    for (Index epoch = 0; epoch < fit.schedule.length; ++epoch) {
      const Index rows = choose_epoch_row_count(fit, grid_, epoch);
      total_rows_ += static_cast<double>(rows);
      if (rows < fit.source.resident_rows().count)
        max_sample_size_ = std::max(max_sample_size_, rows);
      if (epoch % 65536 == 65535) fit.executor.poll();
    }
  }

  void advance_progress(Index epoch) {
    completed_rows_ += static_cast<double>(choose_epoch_row_count(fit_, grid_, epoch));
  }

  void accumulate_epoch(const Model& model, Index epoch, Sums& sums) {
    const Index rows = choose_epoch_row_count(fit_, grid_, epoch);
    Executor& executor = fit_.executor;
    executor.begin_stage(completed_rows_ / total_rows_,
                         (completed_rows_ + static_cast<double>(rows)) / total_rows_);
    advance_progress(epoch);
    search_state_.row_count = rows;
    search_state_.is_sparse = fit_.source.is_fully_resident() &&
                              fit_.space.supports_nonzeros(fit_.source.resident_rows());
    const auto cpu = fit_.device != nullptr
                         ? nullptr
                         : create_cpu_backend(model, fit_.options, executor, &search_state_);
    const Backend& backend = cpu ? *cpu : *fit_.device;
    clear_sums(sums);
    if (rows == fit_.source.moments().rows) {
      fit_.source.accumulate_all(model, backend, sums);
    } else {
      accumulate_sample(backend, rows, epoch, sums);
    }
    if (epoch == get_distant_search_time(fit_, grid_))
      distant_ = find_distant_groups(fit_, std::bind_front(&EpochAccumulator::draw_sample, this),
                                     fit_.source.moments().rows, backend, grid_);
    if (!distant_.rows.empty() && epoch + 1 < fit_.schedule.length)
      backend.accumulate_rows(distant_.select_from(fit_.source.resident_rows()), sums, executor);
  }

  [[nodiscard]] const RowSample& get_distant_rows() const { return distant_; }

 private:
  /// Prepares a sampler at the first call. Returns whether it is the device's.
  bool prepare_sampler() {
    if (sampler_ || samples_on_device_) return samples_on_device_;
    const Selection& rows = fit_.source.resident_rows();
    const std::uint64_t seed = fit_.options.random_state;
    samples_on_device_ =
        fit_.device != nullptr &&
        fit_.device->prepare_sampler(rows, fit_.moments.mean, max_sample_size_, seed);
    if (!samples_on_device_)
      sampler_.emplace(rows, fit_.space, fit_.moments.mean, max_sample_size_, seed, fit_.executor);
    return samples_on_device_;
  }

  RowSample draw_sample(Index count, Index epoch) {
    return prepare_sampler() ? fit_.device->draw_sample(count, epoch)
                             : sampler_->draw(count, epoch, fit_.executor);
  }

  void accumulate_sample(const Backend& backend, Index rows, Index epoch, Sums& sums) {
    const Selection& resident_rows = fit_.source.resident_rows();
    if (rows >= resident_rows.count) {
      backend.accumulate_rows(resident_rows, sums, fit_.executor);
    } else if (prepare_sampler()) {
      fit_.device->accumulate_sample(resident_rows, rows, epoch, sums);
    } else {
      sample_.rows.reserve(max_sample_size_);
      sample_.weights.reserve(max_sample_size_);
      sample_ = sampler_->draw(rows, epoch, fit_.executor, std::move(sample_));
      backend.accumulate_rows(sample_.select_from(sampler_->attach_cache(resident_rows)), sums,
                              fit_.executor);
    }
    // The sample represents all rows.
    sums.rows = static_cast<double>(fit_.source.moments().counted);
  }

  const Fit& fit_;
  Grid grid_;
  RowSample distant_;
  double total_rows_ = 0;
  double completed_rows_ = 0;
  Index max_sample_size_ = 0;
  std::optional<Sampler> sampler_;
  bool samples_on_device_ = false;
  RowSample sample_;
  EpochSearchState search_state_;
};

/// As `choose_origin` for a codebook, but valid for all epochs.
std::vector<double> choose_data_origin(const Moments& moments) {
  std::vector<double> origin = moments.mean;
  for (Index c = 0; c < std::ssize(origin); ++c) {
    if (!(2 * (moments.max[c] - moments.min[c]) < std::abs(origin[c]))) origin[c] = 0;
  }
  return origin;
}

}  // namespace

Model fit_batch(const Fit& fit, Model model) {
  EpochAccumulator accumulator(fit, model);
  const Index first = model.checkpoint ? model.checkpoint->done : 0;
  for (Index epoch = 0; epoch < first; ++epoch) accumulator.advance_progress(epoch);
  if (fit.device != nullptr) {
    fit.device->set_codebook(get_rows_view(*model.codebook, model.columns), fit.space);
    fit.device->set_origin(choose_data_origin(fit.moments));
  }
  std::shared_ptr<Sums> sums;
  for (Index epoch = first; epoch < fit.schedule.length; ++epoch) {
    model.sums.reset();
    // A callback may retain its snapshot, which shares that epoch's sums.
    if (!sums || fit.callback) sums = std::make_shared<Sums>();
    accumulator.accumulate_epoch(model, epoch, *sums);
    const double sigma = fit.schedule.sigma.at(epoch);
    model.history.push_back({compute_mean_error(*sums), sigma});
    if (fit.device != nullptr) {
      apply_batch_rule(fit.options, model, sums, sigma, *fit.device,
                       fit.callback || epoch + 1 == fit.schedule.length);
    } else {
      apply_batch_rule(fit.options, model, sums, sigma, fit.executor);
    }
    if (epoch + 1 < fit.schedule.length)
      model.checkpoint = fit.create_checkpoint(epoch + 1, accumulator.get_distant_rows());
    if (fit.invoke_callback(model, epoch + 1)) break;
  }
  return model;
}

}  // namespace somite::detail
