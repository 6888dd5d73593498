// Online steps in time proportional to the non-zeros. A unit is stored as a factor times a vector,
// so the scaling in `w = (1 - a) w + a x` changes one number. Its squared norm is updated
// incrementally.
#include <algorithm>
#include <cmath>
#include <limits>

#include "base/errors.hpp"
#include "metric/metric_reader.hpp"
#include "train/online/updater.hpp"

namespace somite::detail {
namespace {

class SparseUpdater final : public OnlineUpdater {
 public:
  SparseUpdater(const OnlineUpdateContext& context, const Codebook& start)
      : context_(context),
        unit_count_(context.grid.units()),
        columns_(context.space.columns()),
        padded_count_(round_up(unit_count_, max_lanes)),
        is_float64_(std::holds_alternative<std::vector<double>>(start)),
        reader_(&context.space, false, Use::training),
        smoother_(create_smoother(context.grid, context.neighborhood)),
        vectors_(columns_ * padded_count_),
        factors_(unit_count_, 1),
        squared_norms_(unit_count_),
        dots_(padded_count_),
        distances_(padded_count_, std::numeric_limits<double>::infinity()),
        rates_(padded_count_ + max_lanes) {
    std::visit(
        [&](const auto& values) {
          for_each_value([&](Index unit, Index c) {
            vectors_[(c * padded_count_) + unit] = values[(unit * columns_) + c];
            squared_norms_[unit] +=
                std::pow(values[(unit * columns_) + c] * context_.space.scale[c], 2);
          });
        },
        start);
  }

  void run_steps(const Selection& rows, Index t, Tally& errors) override {
    for (Index i = 0; i < rows.count; ++i) {
      if (rows.weight(i) == 0) continue;
      read_row(rows, i);
      const double row_squared_norm = compute_distances();
      const ArgMin<double> winner = get_kernels().f64.find_min(distances_.data(), unit_count_);
      smoother_->compute_rates(
          winner.index,
          {context_.schedule.sigma.at(t + i), context_.schedule.rate.at(t + i), rows.weight(i)},
          rates_.data());
      update_units(row_squared_norm);
      errors.total +=
          rows.weight(i) * context_.space.finalize_distance(std::max(winner.value, 0.0), columns_);
      errors.weight += rows.weight(i);
      context_.executor.poll();
    }
  }

  [[nodiscard]] Codebook export_codebook() const override {
    return is_float64_ ? Codebook(export_values<double>()) : Codebook(export_values<float>());
  }

  void save_state(std::vector<double>& out) const override {
    for (const auto* values : {&vectors_, &factors_, &squared_norms_})
      out.insert(out.end(), values->begin(), values->end());
  }

  void restore_state(std::span<const double> state) override {
    if (state.size() != vectors_.size() + factors_.size() + squared_norms_.size())
      throw_invalid_argument("checkpoint.working has ", state.size(),
                             " updater values, so the unfinished fit does not match this data");
    for (auto* values : {&vectors_, &factors_, &squared_norms_}) {
      std::copy_n(state.begin(), values->size(), values->begin());
      state = state.subspan(values->size());
    }
  }

 private:
  /// Iterates in blocks of columns, because the two layouts are transposes of each other.
  template <class Visit>
  void for_each_value(const Visit& visit) const {
    for (Index first = 0; first < columns_; first += 64) {
      for (Index unit = 0; unit < unit_count_; ++unit) {
        for (Index c = first; c < std::min(first + 64, columns_); ++c) visit(unit, c);
      }
    }
  }

  template <class T>
  [[nodiscard]] std::vector<T> export_values() const {
    std::vector<T> out(unit_count_ * columns_);
    for_each_value([&](Index unit, Index c) {
      out[(unit * columns_) + c] =
          static_cast<T>(factors_[unit] * vectors_[(c * padded_count_) + unit]);
    });
    return out;
  }

  /// A stream that began sparse may continue with dense chunks.
  void read_row(const Selection& rows, Index i) {
    if (rows.is_finite_sparse) return static_cast<void>(reader_.read(rows, i, row_));
    const Block block = reader_.read(rows.slice(i, 1));
    if (block.count_non_nan(0) < columns_)
      throw_invalid_argument(
          "row ", rows.global_index(i),
          " has a missing value, which online training cannot mix with complete sparse rows");
    row_.count = columns_;
    row_.columns.reserve(columns_);
    row_.values.reserve(columns_);
    for (Index c = 0; c < columns_; ++c)
      std::tie(row_.columns[c], row_.values[c]) = std::pair(c, block.value(0, c));
  }

  /// Sets the dot products and reduced distances, and returns the row's squared norm.
  double compute_distances() {
    double row_squared_norm = 0;
    scaled_.reserve(row_.count);
    for (Index j = 0; j < row_.count; ++j) {
      const double scale = context_.space.scale[row_.columns[j]];
      scaled_[j] = row_.values[j] * scale * scale;
      row_squared_norm += scaled_[j] * row_.values[j];
    }
    get_kernels().f64.multiply_sparse_row(vectors_.data(), padded_count_, row_.columns.data(),
                                          scaled_.data(), row_.count, dots_.data());
    for (Index unit = 0; unit < unit_count_; ++unit) {
      const double dot = dots_[unit] *= factors_[unit];
      const double squared_norm = squared_norms_[unit];
      distances_[unit] = context_.space.is_angular()
                             ? 2 - (squared_norm > 0 ? 2 * dot / std::sqrt(squared_norm) : 0)
                             : squared_norm - (2 * dot) + row_squared_norm;
    }
    return row_squared_norm;
  }

  void update_units(double row_squared_norm) {
    Index first = unit_count_;
    Index end = 0;
    for (Index unit = 0; unit < unit_count_; ++unit) {
      const double rate = rates_[unit];
      if (rate == 0) continue;
      const double retention = 1 - rate;
      squared_norms_[unit] = std::max(0.0, (retention * retention * squared_norms_[unit]) +
                                               (2 * rate * retention * dots_[unit]) +
                                               (rate * rate * row_squared_norm));
      factors_[unit] *= retention;
      if (factors_[unit] < 1e-140) {
        for (Index c = 0; c < columns_; ++c) {
          double& value = vectors_[(c * padded_count_) + unit];
          value =
              std::abs(value) < 1e-160 ? 0 : value * factors_[unit];  // Subnormal numbers are slow.
        }
        factors_[unit] = 1;
      }
      rates_[unit] = rate / factors_[unit];
      first = std::min(first, unit);
      end = unit + 1;
    }
    for (Index j = 0; j < row_.count; ++j) {
      double* const column_values = &vectors_[row_.columns[j] * padded_count_];
      const double value = row_.values[j];
      for (Index unit = first; unit < end; ++unit) column_values[unit] += value * rates_[unit];
    }
  }

  OnlineUpdateContext context_;
  Index unit_count_;
  Index columns_;
  Index padded_count_;
  bool is_float64_;
  MetricReader reader_;
  std::unique_ptr<Smoother> smoother_;
  std::vector<double> vectors_;  ///< `[column][unit]`
  std::vector<double> factors_;
  std::vector<double> squared_norms_;
  std::vector<double> dots_;
  std::vector<double> distances_;
  std::vector<double> rates_;
  SparseRow row_;
  Buffer<double> scaled_;
};

}  // namespace

std::unique_ptr<OnlineUpdater> create_sparse_updater(const OnlineUpdateContext& context,
                                                     const Codebook& start) {
  return std::make_unique<SparseUpdater>(context, start);
}

}  // namespace somite::detail
