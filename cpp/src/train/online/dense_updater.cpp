// Online steps on dense rows. Both strategies implement the sequential rule.
//
// Fused: one pass over the codebook applies a step's update and computes the next row's distances.
// Blocked, for wide data: one matrix product computes the distances of a block of rows, each step
// corrects them (`correct_distances`), and a second product applies all of the updates.
#include <algorithm>
#include <cmath>
#include <limits>

#include "base/errors.hpp"
#include "metric/metric_reader.hpp"
#include "metric/prepared_codebook.hpp"
#include "statistics/robust_statistics.hpp"
#include "train/online/updater.hpp"

namespace somite::detail {
namespace {

/// Computes in `T`, for a codebook whose element type is `Stored`.
template <class T, class Stored>
class DenseUpdater final : public OnlineUpdater {
 public:
  DenseUpdater(const OnlineUpdateContext& context, const std::vector<Stored>& start,
               std::vector<double> center)
      : context_(context),
        kernels_(get_kernels().for_type<T>()),
        unit_count_(context.grid.units()),
        columns_(context.space.columns()),
        padded_count_(round_up(unit_count_, kernels_.panel_width)),
        stride_(padded_count_ + (2 * max_lanes) - 16),
        block_size_(choose_block_size(context)),
        reader_(&context.space, false, Use::training),
        smoother_(create_smoother(context.grid, context.neighborhood)),
        center_(std::move(center)),
        units_(padded_count_ * columns_, 0),
        padding_(padded_count_, 0),
        rates_(block_size_ * stride_, 0) {
    std::fill(&padding_[unit_count_], &padding_[padded_count_], std::numeric_limits<T>::infinity());
    direction_.assign(context_.space.scaled_direction.begin(),
                      context_.space.scaled_direction.end());
    direction_.resize(columns_);
    choose_transform(start);
    for_each_value([&](Index index, Index c, Index packed_index) {
      units_[packed_index] = std::isnan(start[index])
                                 ? 0
                                 : static_cast<T>((start[index] - center_[c]) * column_factors_[c]);
    });
  }

  [[nodiscard]] Index block_size() const override { return block_size_; }

  void run_steps(const Selection& rows, Index t, Tally& errors) override {
    const Block block = reader_.read(rows);
    T* const transformed = transformed_rows_.reserve(rows.count * columns_);
    non_nan_counts_.resize(rows.count);
    block.visit_type([&]<class From>(From) {
      for (Index i = 0; i < rows.count; ++i) {
        const From* const row = block.row<From>(i);
        T* const out = transformed + (i * columns_);
        for (Index c = 0; c < columns_; ++c)
          out[c] = static_cast<T>((row[c] - center_[c]) * column_factors_[c]);
      }
    });
    int out_of_range = 0;
    for (Index index = 0; index < rows.count * columns_; ++index)
      out_of_range |= static_cast<int>(!(std::abs(transformed[index]) < T{0x1p40}));
    const bool has_missing = out_of_range != 0;
    for (Index i = 0; i < rows.count; ++i)
      non_nan_counts_[i] = has_missing ? block.count_non_nan(i) : columns_;
    observed_counts_.resize(rows.count);
    for (Index i = 0; i < rows.count; ++i)
      observed_counts_[i] =
          block.count_observed(i, non_nan_counts_[i], context_.space.ignored_columns);
    if (has_missing) mask_missing_values(rows.count);
    for (Index first = 0; first < rows.count;) {
      const Index end =
          block_size_ == 1
              ? rows.count
              : std::min(rows.count, first + block_size_ - ((t + first) % block_size_));
      const bool is_complete =
          std::all_of(non_nan_counts_.begin() + first, non_nan_counts_.begin() + end,
                      [&](Index non_nan_count) { return non_nan_count == columns_; });
      if (block_size_ > 1 && is_complete) {
        run_blocked(rows, first, end, t, errors);
      } else {
        apply_pending_updates();
        run_fused(rows, first, end, t, errors);
      }
      first = end;
      context_.executor.poll();
    }
    apply_pending_updates();
  }

  [[nodiscard]] Codebook export_codebook() const override {
    std::vector<Stored> values(unit_count_ * columns_);
    for_each_value([&](Index index, Index c, Index packed_index) {
      values[index] = static_cast<Stored>(center_[c] + (units_[packed_index] / column_factors_[c]));
    });
    for (const Index c : context_.space.masked_columns) {
      for (Index unit = 0; unit < unit_count_; ++unit)
        values[(unit * columns_) + c] = std::numeric_limits<Stored>::quiet_NaN();
    }
    return values;
  }

  void save_state(std::vector<double>& out) const override {
    out.push_back(scale_factor_);
    out.insert(out.end(), center_.begin(), center_.end());
    out.insert(out.end(), column_factors_.begin(), column_factors_.end());
    for_each_value([&](Index, Index, Index packed_index) { out.push_back(units_[packed_index]); });
  }

  void restore_state(std::span<const double> state) override {
    if (std::ssize(state) != 1 + ((unit_count_ + 2) * columns_))
      throw_invalid_argument("checkpoint.working has ", state.size(),
                             " updater values, so the unfinished fit does not match this data");
    scale_factor_ = state[0];
    std::copy_n(&state[1], columns_, center_.begin());
    std::copy_n(&state[1 + columns_], columns_, column_factors_.begin());
    for_each_value([&](Index index, Index, Index packed_index) {
      units_[packed_index] = static_cast<T>(state[1 + (2 * columns_) + index]);
    });
  }

 private:
  /// Blocking is cost-effective if the codebook exceeds the L1 cache and the rows are wide enough
  /// to amortize the corrections, which cost half a block per unit and step.
  static Index choose_block_size(const OnlineUpdateContext& context) {
    const Index columns = context.space.columns();
    const bool is_cost_effective = !context.space.is_angular() &&
                                   context.space.reduction() == Reduction::squared_l2 &&
                                   columns >= 48 && context.grid.units() * columns >= 32768;
    return is_cost_effective ? (columns < 256 ? 12 : 24) : 1;
  }

  template <class Visit>
  void for_each_value(const Visit& visit) const {
    const Index panel_width = kernels_.panel_width;
    for (Index unit = 0; unit < unit_count_; ++unit) {
      const Index first = (unit / panel_width * panel_width * columns_) + (unit % panel_width);
      for (Index c = 0; c < columns_; ++c)
        visit((unit * columns_) + c, c, first + (c * panel_width));
    }
  }

  /// Chooses factors such that the centered rows and units span about 2^20. A column of weight 0 is
  /// updated but must not affect distances, so it spans at most 2^-40, which is below their
  /// rounding error.
  void choose_transform(const std::vector<Stored>& start) {
    const MetricSpace& space = context_.space;
    std::vector<double> extent(columns_);
    for (Index c = 0; c < columns_; ++c) {
      if (context_.moments.weight[c] > 0)
        extent[c] = std::max(std::abs(context_.moments.max[c] - center_[c]),
                             std::abs(context_.moments.min[c] - center_[c]));
    }
    for (Index index = 0; index < unit_count_ * columns_; index += columns_) {
      for (Index c = 0; c < columns_; ++c)
        extent[c] = std::max(extent[c], std::abs(start[index + c] - center_[c]));
    }
    double max_extent = space.is_angular() ? 1 : 0;
    for (Index c = 0; c < columns_; ++c)
      max_extent = std::max(max_extent, extent[c] * space.scale[c]);
    if (!(max_extent <= 1e151))
      throw_invalid_argument(
          "the rows are too far from the map: their distances exceed the range of float64");
    const auto get_power_of_two = [](double size, int exponent) {
      return std::ldexp(1, std::min(exponent - (size > 0 ? std::ilogb(size) : 0), 1000));
    };
    scale_factor_ = get_power_of_two(max_extent, 20);
    column_factors_.resize(columns_);
    for (Index c = 0; c < columns_; ++c)
      column_factors_[c] = space.scale[c] > 0
                               ? space.scale[c] * scale_factor_
                               : get_power_of_two(extent[c], sizeof(T) == 4 ? -40 : -400);
  }

  void mask_missing_values(Index rows) {
    masks_.reserve(rows * columns_);
    for (Index index = 0; index < rows * columns_; ++index) {
      const bool is_missing =
          // Out of range means NaN, or a row of weight 0.
          !(std::abs(transformed_rows_[index]) < T{0x1p40});
      masks_[index] = is_missing ? 0 : 1;
      transformed_rows_[index] = is_missing ? 0 : transformed_rows_[index];
    }
  }

  /// Writes the rates of step `t + i`, and adds its distance to `errors`.
  void compute_step_rates(const Selection& rows, Index i, Index t, ArgMin<T> winner, T* rates,
                          Tally& errors) {
    const MetricSpace& space = context_.space;
    const Index observed_count = observed_counts_[i];
    const double weight = observed_count > 0 ? rows.weight(i) : 0;
    if (weight == 0) return static_cast<void>(std::fill_n(rates, unit_count_, 0));
    smoother_->compute_rates(
        winner.index, {context_.schedule.sigma.at(t + i), context_.schedule.rate.at(t + i), weight},
        rates);
    const double reduced_distance = std::max<double>(winner.value, 0);
    errors.total +=
        weight * (space.is_angular()
                      ? reduced_distance
                      : space.finalize_distance(reduced_distance, observed_count) / scale_factor_);
    errors.weight += weight;
  }

  void run_fused(const Selection& rows, Index first, Index end, Index t, Tally& errors) {
    const MetricSpace& space = context_.space;
    T* const rates = rates_.data();
    std::fill_n(rates, unit_count_, 0);
    FusedUpdateArguments<T> arguments{
        .units = units_.data(),
        .count = unit_count_,
        .columns = columns_,
        .padding = padding_.data(),
        .rates = rates,
        .reduction = space.is_angular() ? Reduction::dot : space.reduction(),
        .centering_direction = direction_.data()};
    for (Index i = first; i <= end; ++i) {
      const Index previous = std::max(i - 1, first);
      const Index next = std::min(i, end - 1);
      const bool has_missing =
          non_nan_counts_[previous] < columns_ || non_nan_counts_[next] < columns_;
      arguments.target = &transformed_rows_[previous * columns_];
      arguments.next = &transformed_rows_[next * columns_];
      arguments.target_mask = has_missing ? &masks_[previous * columns_] : nullptr;
      arguments.next_mask = has_missing ? &masks_[next * columns_] : nullptr;
      if (space.is_angular()) set_angular_arguments(next, arguments);
      const ArgMin<T> winner = kernels_.update_and_search(arguments);
      if (i < end) compute_step_rates(rows, i, t, winner, rates, errors);
    }
  }

  void set_angular_arguments(Index i, FusedUpdateArguments<T>& arguments) const {
    const MetricSpace& space = context_.space;
    const auto observed_count = static_cast<double>(observed_counts_[i]);
    arguments.next_norm =
        static_cast<T>(scale_factor_ * std::sqrt(observed_count /
                                                 static_cast<double>(space.active_column_count())));
    if (space.centering_direction.empty()) return;
    T squares = 0;
    for (Index c = 0; c < columns_; ++c) {
      if (arguments.next_mask == nullptr || arguments.next_mask[c] != 0)
        squares += direction_[c] * direction_[c];
    }
    arguments.centering_factor = std::isnormal(squares) ? 1 / squares : 0;
  }

  void run_blocked(const Selection& rows, Index first, Index end, Index t, Tally& errors) {
    const Index size = end - first;
    const T* const block = &transformed_rows_[first * columns_];
    distances_.reserve(block_size_ * stride_);
    T* const row_distances = row_distances_.reserve(block_size_ * round_up(block_size_, max_lanes));
    const Index row_distance_stride = round_up(block_size_, kernels_.panel_width / 4);
    update_panels(block, size, [&] {
      T* const transposed = transposed_.reserve(columns_ * row_distance_stride);
      for (Index c = 0; c < columns_; ++c) {
        for (Index i = 0; i < row_distance_stride; ++i)
          transposed[(c * row_distance_stride) + i] = block[(std::min(i, size - 1) * columns_) + c];
      }
      kernels_.multiply(Reduction::squared_l2, {.a = block,
                                                .a_row_stride = columns_,
                                                .b = transposed,
                                                .b_stride = row_distance_stride,
                                                .out = row_distances,
                                                .out_stride = row_distance_stride,
                                                .rows = size,
                                                .depth = columns_,
                                                .width = row_distance_stride});
    });
    for (Index i = 0; i < size; ++i) {
      T* const distances = &distances_[i * stride_];
      T* const rates = &rates_[i * stride_];
      compute_step_rates(rows, first + i, t, kernels_.find_min(distances, unit_count_), rates,
                         errors);
      if (i + 1 < size)
        kernels_.correct_distances(distances, stride_, unit_count_, rates,
                                   row_distances + (i * row_distance_stride) + i + 1, size - i - 1);
    }
    pending_rows_ = block;
    pending_count_ = size;
  }

  void apply_pending_updates() {
    if (pending_count_ > 0) update_panels(nullptr, 0, [] {});
  }

  /// Applies the pending updates and computes the distances of `block`, one cached panel at a time.
  /// `extra_task` runs concurrently.
  template <class Task>
  void update_panels(const T* block, Index size, const Task& extra_task) {
    const Index panel_width = kernels_.panel_width;
    const Index panel_count = padded_count_ / panel_width;
    const Index panels_per_task =
        ceil_div(panel_count, std::min<Index>(panel_count, 4 * context_.executor.threads()));
    context_.executor.for_each(1 + ceil_div(panel_count, panels_per_task), [&](Index task, int) {
      if (task == 0) return extra_task();
      for (Index first = (task - 1) * panels_per_task * panel_width;
           first < std::min(task * panels_per_task * panel_width, padded_count_);
           first += panel_width) {
        T* const units = &units_[first * columns_];
        if (pending_count_ > 0)
          kernels_.apply_pending_updates(units, columns_, &rates_[first], stride_, pending_rows_,
                                         pending_count_);
        if (size == 0) continue;
        kernels_.multiply(Reduction::squared_l2, {.a = block,
                                                  .a_row_stride = columns_,
                                                  .b = units,
                                                  .b_stride = panel_width,
                                                  .out = &distances_[first],
                                                  .out_stride = stride_,
                                                  .rows = size,
                                                  .depth = columns_,
                                                  .width = panel_width});
        for (Index i = 0; first + panel_width > unit_count_ && i < size; ++i)
          std::fill(&distances_[(i * stride_) + unit_count_],
                    &distances_[(i * stride_) + padded_count_], std::numeric_limits<T>::max() / 4);
      }
    });
    pending_count_ = 0;
  }

  OnlineUpdateContext context_;
  const TypedKernels<T>& kernels_;
  Index unit_count_;
  Index columns_;
  Index padded_count_;
  Index stride_;  ///< Between a block's rows. A power of two would cause cache conflicts.
  Index block_size_;
  MetricReader reader_;
  std::unique_ptr<Smoother> smoother_;
  std::vector<double> center_;
  std::vector<double> column_factors_;
  double scale_factor_ = 1;
  Buffer<T> units_;  ///< `[panel_width][column][unit]`
  Buffer<T> padding_;
  Buffer<T> rates_;  ///< Each step's rates.
  Buffer<T> transformed_rows_;
  Buffer<T> masks_;
  std::vector<Index> non_nan_counts_;
  std::vector<Index> observed_counts_;
  std::vector<T> direction_;  ///< The scaled centering direction, or zeros.
  Buffer<T> distances_;
  Buffer<T> row_distances_;
  Buffer<T> transposed_;
  const T* pending_rows_ = nullptr;  ///< The rows whose updates are not applied yet.
  Index pending_count_ = 0;
};

}  // namespace

std::unique_ptr<OnlineUpdater> create_dense_updater(const OnlineUpdateContext& context,
                                                    const Codebook& start) {
  const MetricSpace& space = context.space;
  const Moments& moments = context.moments;
  RobustStatistics statistics =
      space.is_angular()
          ? RobustStatistics{space.zeros}
          : compute_robust_statistics(context.reference_rows, space, context.executor);
  double extent = 0;
  for (Index c = 0; c < space.columns(); ++c) {
    double& center = statistics.center[c];
    if (std::isnan(center)) center = moments.weight[c] > 0 ? moments.mean[c] : 0;
    if (moments.weight[c] > 0)
      extent = std::max(
          extent, std::max(moments.max[c] - center, center - moments.min[c]) * space.scale[c]);
  }
  // For an extreme outlier, float32 distances could not distinguish the units.
  const bool has_outlier = statistics.spread > 0 && extent > 4096 * statistics.spread;
  return std::visit(
      [&]<class T>(const std::vector<T>& values) -> std::unique_ptr<OnlineUpdater> {
        if (has_outlier)
          return std::make_unique<DenseUpdater<double, T>>(context, values,
                                                           std::move(statistics.center));
        return std::make_unique<DenseUpdater<T, T>>(context, values, std::move(statistics.center));
      },
      start);
}

}  // namespace somite::detail
