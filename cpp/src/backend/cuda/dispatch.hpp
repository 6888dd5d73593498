// Chooses between the CPU and a CUDA device, for each call.
#pragma once

#include <functional>

#include "backend/cpu/cpu_backend.hpp"
#include "backend/cuda/cuda_backend.hpp"

namespace somite::detail {

/// Calls `body` with the device that `options.device` selects for rows on `row_device`, or with
/// null for the CPU. If the device does not support the request and was not named, `body` runs
/// again with null.
void run_on_device(const Options& options, int row_device, Executor& executor,
                   const std::function<void(CudaBackend*)>& body);

/// Throws if `options` name a CUDA device, since only the CPU supports `feature`.
void require_cpu(const Options& options, const char* feature);

/// Returns a number that no other codebook of this process has.
std::uint64_t create_codebook_id();

/// Serves a fitted map, on the device that each call's rows select.
class DispatchingBackend final : public Backend {
 public:
  DispatchingBackend(const Options& options, const CpuBackend& cpu, const Rows& codebook,
                     std::uint64_t codebook_id)
      : options_(options), cpu_(cpu), codebook_(codebook), codebook_id_(codebook_id) {}

  void search_all(const Selection& rows, const Matches& out, Executor& executor) const override;
  void accumulate_rows(const Selection& rows, Sums& sums, Executor& executor) const override;

 private:
  const Options& options_;
  const CpuBackend& cpu_;
  Rows codebook_;
  std::uint64_t codebook_id_;
};

}  // namespace somite::detail
