// The second step of a batch epoch: the sums, smoothed over the grid, give the next codebook.
#pragma once

#include <memory>

#include "backend/cuda/cuda_backend.hpp"
#include "model/model.hpp"
#include "parallel/executor.hpp"

namespace somite::detail {

/// Sets `w[k] = sum_j h(k, j) S[j] / sum_j h(k, j) n[j]`, including the model's prior, and stores
/// `sums` in the model. A value with a negligible denominator, or in a masked column, is unchanged.
void apply_batch_rule(const Options& options, Model& model, std::shared_ptr<const Sums> sums,
                      double sigma, Executor& executor);

/// The same for the codebook and the sums that `device` stores. `model` and `sums` receive them
/// only if `updates_host`.
void apply_batch_rule(const Options& options, Model& model, const std::shared_ptr<Sums>& sums,
                      double sigma, CudaBackend& device, bool updates_host);

}  // namespace somite::detail
