#include "train/batch_rule.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/errors.hpp"
#include "metric/layers/layers.hpp"
#include "model/denominators.hpp"

namespace somite::detail {

namespace {

/// Copies the codebook, unless the fit is its only owner, in which case it was not created const.
std::shared_ptr<Codebook> make_writable(const std::shared_ptr<const Codebook>& codebook) {
  if (codebook.use_count() == 1) {
    // Releasing a copy synchronizes with any thread that owned one before.
    std::shared_ptr(codebook).reset();
    return std::const_pointer_cast<Codebook>(codebook);
  }
  return std::visit(
      []<class T>(const std::vector<T>& values) {
        std::vector<T> copy;
        reserve_large(copy, std::ssize(values));
        copy.assign(values.begin(), values.end());
        return std::make_shared<Codebook>(std::move(copy));
      },
      *codebook);
}

/// Sets the smoother's radius, and returns the denominator up to which a unit keeps its value.
/// Returns nothing if the sums have no weight. `T` is the codebook's type.
template <class T>
std::optional<double> prepare_smoother(Smoother& smoother, const Sums& sums, double sigma) {
  const double total_weight = std::accumulate(sums.weights.begin(), sums.weights.end(), 0.0);
  if (!std::isfinite(total_weight))
    throw_invalid_argument("the total weight exceeds the range of float64");
  if (!(total_weight > 0 && sums.rows > 0)) return std::nullopt;
  const double min_denominator = 1e-7 * total_weight / sums.rows;
  // A smaller influence is lost in rounding, even for all of the weight at a value of 1e38.
  smoother.set_radius(
      sigma,
      std::max(std::numeric_limits<T>::epsilon() * 1e-38 * min_denominator / total_weight, 1e-140));
  return min_denominator;
}

template <class T>
void update_codebook(std::vector<T>& codebook, const Sums& sums, const std::optional<Prior>& prior,
                     Smoother& smoother, double sigma, Executor& executor) {
  const std::optional<double> threshold = prepare_smoother<T>(smoother, sums, sigma);
  if (!threshold) return;
  const double min_denominator = *threshold;
  const std::vector<double> denominators = compute_denominators(smoother, sums, prior, executor);
  const bool is_per_column = std::ssize(denominators) > sums.units || !sums.column_weights.empty();
  std::vector<double> origin = sums.origin;
  for (Index c = 0; c < sums.columns; ++c) {
    if (std::isnan(codebook[c])) origin[c] = codebook[c];
  }

  const auto update_block = [&](const SmoothedBlock& block) {
    const double* const block_origin = &origin[block.first_value];
    for (Index i = 0, unit = block.first_unit; i < block.unit_count; ++i, ++unit) {
      const Index offset = (unit * sums.columns) + block.first_value;
      double* const numerators = block.values + (i * block.stride);
      T* const out = &codebook[offset];
      for (Index c = 0; prior && c < block.value_count; ++c) {
        const T value = std::get<std::vector<T>>(*prior->codebook)[offset + c];
        const double weight =
            prior->weights[std::ssize(prior->weights) == sums.units ? unit : offset + c];
        if (weight > 0) numerators[c] += weight * (value - block_origin[c]);
      }
      if (is_per_column) {
        for (Index c = 0; c < block.value_count; ++c) {
          if (const double denominator = denominators[offset + c]; denominator > min_denominator)
            out[c] = static_cast<T>(block_origin[c] + (numerators[c] / denominator));
        }
      } else if (denominators[unit] > min_denominator) {
        const double reciprocal = 1 / denominators[unit];
        for (Index c = 0; c < block.value_count; ++c)
          out[c] = static_cast<T>(block_origin[c] + (numerators[c] * reciprocal));
      }
    }
  };
  smoother.smooth_field({sums.values.data(), sums.columns}, std::cref(update_block), executor);
}

/// Smoothing by FFT has an absolute rounding error, which can turn a value of 0 negative.
template <class T>
void clamp_tanimoto_columns(const Options& options, Index columns, std::vector<T>& codebook) {
  for (const std::vector<Index>& group : find_metric_columns(Metric::tanimoto, options, columns)) {
    for (Index first = 0; first < std::ssize(codebook); first += columns) {
      for (const Index c : group) codebook[first + c] = std::max<T>(codebook[first + c], 0);
    }
  }
}

void commit_epoch(Model& model, const std::shared_ptr<Codebook>& codebook,
                  std::shared_ptr<const Sums> sums, double sigma) {
  model.codebook = codebook;
  model.sigma = sigma;
  model.sums = std::move(sums);
  model.checkpoint.reset();
}

}  // namespace

void apply_batch_rule(const Options& options, Model& model, std::shared_ptr<const Sums> sums,
                      double sigma, Executor& executor) {
  const std::shared_ptr<Codebook> codebook = make_writable(model.codebook);
  const auto smoother = create_smoother(model.grid, NeighborhoodFunction(options));
  std::visit(
      [&](auto& values) {
        update_codebook(values, *sums, model.prior, *smoother, sigma, executor);
        clamp_tanimoto_columns(options, model.columns, values);
      },
      *codebook);
  commit_epoch(model, codebook, std::move(sums), sigma);
}

void apply_batch_rule(const Options& options, Model& model, const std::shared_ptr<Sums>& sums,
                      double sigma, CudaBackend& device, bool updates_host) {
  const auto smoother = create_smoother(model.grid, NeighborhoodFunction(options));
  const std::optional<double> min_denominator = std::visit(
      [&]<class T>(const std::vector<T>&) { return prepare_smoother<T>(*smoother, *sums, sigma); },
      *model.codebook);
  if (min_denominator) device.update_codebook(smoother->export_taps(), *min_denominator);
  if (!updates_host) return;
  const std::shared_ptr<Codebook> codebook = make_writable(model.codebook);
  device.download_codebook(*codebook);
  device.download_sums(*sums);
  commit_epoch(model, codebook, sums, sigma);
}

}  // namespace somite::detail
