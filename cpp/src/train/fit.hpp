// The entry points of training, and the context that the batch and online loops share.
#pragma once

#include <functional>

#include "backend/cuda/cuda_backend.hpp"
#include "model/model.hpp"
#include "train/schedule.hpp"
#include "train/source.hpp"

namespace somite::detail {

/// Receives the model after `t` epochs or steps. Returns true to stop the fit.
using SnapshotCallback = std::function<bool(const Model& model, Index t)>;

/// Trains a new model, or continues the unfinished fit `resumed` if it is not null. Batch epochs
/// run on `device` if that is not null.
Model fit_model(const Options& options, Source& source, const Model* resumed,
                const SnapshotCallback& callback, Index callback_every, CudaBackend* device,
                Executor& executor);

/// Trains on `rows` at the model's final radius and rate. `backend` searches `model`. Returns
/// nullopt if no row has a positive weight and an observed value.
std::optional<Model> partial_fit_model(const Options& options, Model model, const Backend& backend,
                                       const Selection& rows, std::optional<double> half_life,
                                       Executor& executor);

struct Fit {
  /// Returns true if the fit is to stop.
  [[nodiscard]] bool invoke_callback(const Model& model, Index t) const {
    return callback && callback(model, t);
  }

  [[nodiscard]] Checkpoint create_checkpoint(Index completed_count, const RowSample& distant,
                                             std::vector<double> updater_state = {}) const {
    return {completed_count,        source.moments().rows, std::move(updater_state),
            schedule.default_sigma, distant.rows,          distant.weights};
  }

  const Options& options;
  const SnapshotCallback& callback;
  Index callback_every;  ///< In online steps. 0 means after each epoch.
  Source& source;
  const MetricSpace& space;
  const Moments& moments;  ///< Of the rows as `space` reads them.
  Schedule schedule;
  CudaBackend* device;  ///< If set, it stores the codebook and the sums between epochs.
  Executor& executor;
};

/// Both continue from the model's checkpoint, if it has one, and set one if they are stopped.
Model fit_batch(const Fit& fit, Model model);
Model fit_online(const Fit& fit, Model model);

Model partial_fit_online(const Options& options, Model model, const MetricSpace& space,
                         const Selection& rows, const Moments& moments, Executor& executor);

}  // namespace somite::detail
