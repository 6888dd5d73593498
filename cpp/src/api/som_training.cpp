// The training methods. Each builds a new model, and only then replaces the old one.
#include <cmath>
#include <somite/som.hpp>

#include "api/fitted.hpp"
#include "api/sources.hpp"
#include "base/errors.hpp"
#include "statistics/limits.hpp"
#include "statistics/pool.hpp"
#include "train/batch_rule.hpp"
#include "train/fit.hpp"

namespace somite {

namespace {

using detail::Executor;
using detail::Index;
using detail::Model;
using detail::throw_invalid_argument;

/// Keeping threads active between the steps of a call is cost-effective only for large steps.
bool is_large_workload(const Rows& rows, Index unit_count) {
  const double cost = static_cast<double>(rows.rows) * static_cast<double>(rows.columns + 12) *
                      static_cast<double>(unit_count + 32);
  return cost > 4e6 || unit_count * rows.columns > 32768;
}

void run_with_threads_if(bool condition, Executor& executor, const std::function<void()>& body) {
  if (condition) return executor.run_with_threads(body);
  body();
}

void check_control(const Options& options, const FitControl& control) {
  if (control.callback_every < 0)
    throw_invalid_argument("callback_every must be positive, but is ", control.callback_every);
  if (control.callback_every > 0 && options.algorithm == Algorithm::batch)
    throw_invalid_argument("callback_every applies to algorithm 'online' only");
}

}  // namespace

template <class Data>
SOM& SOM::train(const Data& data, const FitControl& control) {
  check_control(options(), control);
  if (options().algorithm == Algorithm::online)
    detail::require_cpu(options(), "algorithm 'online'");
  if (control.resume && !fitted())
    throw_invalid_argument("there is no fit to resume; load the map that the callback saved");
  if (control.resume && !model().checkpoint) return *this;
  Executor executor = detail::create_executor(options(), control);
  detail::SnapshotCallback callback;
  if (control.callback) {
    callback = [&](const Model& snapshot, Index t) {
      return control.callback(with_model(snapshot, executor), t);
    };
  }

  bool keeps_threads = false;  // The caller's own code must not run inside a parallel region.
  int row_device = -1;
  if constexpr (std::is_same_v<Data, Rows>) {
    row_device = data.device;
    const Index unit_count = detail::get_expected_unit_count(options());
    detail::check_memory(unit_count, data.columns);
    keeps_threads = !control.callback && is_large_workload(data, unit_count);
  }
  SOM result = *this;
  const auto create_source = [&]([[maybe_unused]] detail::CudaBackend* device) {
    if constexpr (std::is_same_v<Data, Rows>) {
      if (device != nullptr) return detail::Source(device->attach_rows(data), options(), executor);
    }
    return detail::create_source(data, options(), executor, [&](const Model& snapshot) {
      return with_model(snapshot, executor);
    });
  };
  const auto fit_source = [&](detail::Source& source, detail::CudaBackend* device) {
    result = with_model(detail::fit_model(options(), source, control.resume ? &model() : nullptr,
                                          callback, control.callback_every, device, executor),
                        executor);
    // The CPU's filters would take longer to build than a device takes to fit.
    if (device == nullptr) result.fitted_->search_state->build_filters(executor);
  };
  const auto fit_on = [&](detail::CudaBackend* device) {
    detail::Source source = create_source(device);
    fit_source(source, device);
  };
  run_with_threads_if(keeps_threads, executor, [&] {
    // A cluster's workers use their own devices, and this process need not have one.
    if (std::is_same_v<Data, Cluster> || options().algorithm == Algorithm::online)
      return fit_on(nullptr);
    if (!std::is_same_v<Data, Chunks> || !options().device.empty())
      return detail::run_on_device(options(), row_device, executor, fit_on);
    // Only the first pass shows which device holds the chunks.
    detail::Source source = create_source(nullptr);
    detail::run_on_device(options(), source.get_chunk_device(), executor,
                          [&](detail::CudaBackend* device) { fit_source(source, device); });
  });
  return *this = std::move(result);
}

SOM& SOM::fit(const Rows& rows, const FitControl& control) { return train(rows, control); }
SOM& SOM::fit(const Chunks& chunks, const FitControl& control) { return train(chunks, control); }
SOM& SOM::fit(const Cluster& cluster, const FitControl& control) { return train(cluster, control); }

SOM& SOM::partial_fit(const Rows& rows, std::optional<double> half_life, const Control& control) {
  if (half_life && !(*half_life > 0))
    throw_invalid_argument("half_life must be positive, but is ", *half_life);
  if (half_life && options().algorithm != Algorithm::batch) {
    throw_invalid_argument(
        "half_life applies to algorithm 'batch' only; in online training, learning_rate sets how "
        "fast earlier rows lose weight");
  }
  if (options().algorithm == Algorithm::online)
    detail::require_cpu(options(), "algorithm 'online'");
  if (rows.rows == 0) return *this;
  if (!fitted()) return fit(rows, {.n_threads = control.n_threads, .progress = control.progress});
  detail::check_columns(rows, columns());
  Executor executor = detail::create_executor(options(), control);
  run_with_threads_if(is_large_workload(rows, grid().units()), executor, [&] {
    if (auto updated = detail::partial_fit_model(options(), model(), state().get_backend(options()),
                                                 detail::Selection(rows), half_life, executor))
      *this = with_model(std::move(*updated), executor);
  });
  return *this;
}

Sums SOM::accumulate(const Rows& rows, const Control& control) const {
  Executor executor = detail::create_executor(options(), control);
  Sums sums;
  run_with_threads_if(is_large_workload(rows, grid().units()), executor, [&] {
    state().get_backend(options()).accumulate_rows(detail::Selection(rows), sums, executor);
  });
  return sums;
}

SOM& SOM::update(const Sums& sums, double sigma, const Control& control) {
  Model updated = model();
  if (!(sigma > 0 && std::isfinite(sigma)))
    throw_invalid_argument("sigma must be positive and finite, but is ", sigma);
  sums.validate();
  if (sums.units != grid().units() || sums.columns != columns()) {
    throw_invalid_argument("sums has shape (", sums.units, ", ", sums.columns, "), expected (",
                           grid().units(), ", ", columns(), ")");
  }
  Executor executor = detail::create_executor(options(), control);
  updated.prior.reset();
  updated.history.push_back({detail::compute_mean_error(sums), sigma});
  detail::apply_batch_rule(options(), updated, std::make_shared<const Sums>(sums), sigma, executor);
  return *this = with_model(std::move(updated), executor);
}

Survey survey(const Rows& rows, const Options& options, const SurveyPlan& plan,
              const Control& control) {
  Executor executor = detail::create_executor(options, control);
  Survey result;
  detail::extend_survey(result, rows, options, plan, executor);
  detail::trim_pool(result.pool);
  return result;
}

}  // namespace somite
