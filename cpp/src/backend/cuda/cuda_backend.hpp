// The back end that runs on a CUDA device. It cuts rows into blocks for the library's `Engine`.
#pragma once

#include <optional>
#include <stdexcept>

#include "backend/backend.hpp"
#include "device/devices.hpp"
#include "metric/metric_reader.hpp"
#include "statistics/accelerator.hpp"

namespace somite::detail {

/// A request that only the CPU can serve.
class UnsupportedOnDevice : public std::runtime_error {
 public:
  explicit UnsupportedOnDevice(const std::string& feature)
      : std::runtime_error("a CUDA device does not support " + feature + "; use device 'cpu'") {}
};

/// Serves one call, on the calling thread.
class CudaBackend final : public Backend, public Accelerator {
 public:
  CudaBackend(int ordinal, Executor& executor);

  /// Copies host rows to the device if they fit. Selections of the result then read that copy.
  Selection attach_rows(const Rows& rows);
  /// A nonzero `codebook_id` skips the upload if the device still has that codebook. `space` must
  /// outlive this.
  void set_codebook(const Rows& codebook, const MetricSpace& space, std::uint64_t codebook_id = 0);

  void search_all(const Selection& rows, const Matches& out, Executor& executor) const override;
  /// Leaves `sums.values` on the device. Non-empty `sums` must come from the previous call.
  void accumulate_rows(const Selection& rows, Sums& sums, Executor& executor) const override;
  /// Sets the `Sums::origin` of `accumulate_rows`.
  void set_origin(std::vector<double> origin) { origin_ = std::move(origin); }
  void download_sums(Sums& sums) const;

  /// Prepares the samples that a `Sampler` would draw from the attached `rows`. Returns false
  /// unless they are on the device and have no weights.
  bool prepare_sampler(const Selection& rows, std::span<const double> mean, Index max_sample_size,
                       std::uint64_t seed);
  RowSample draw_sample(Index count, Index epoch);
  /// As `accumulate_rows` for that sample of `rows`, which stays on the device.
  void accumulate_sample(const Selection& rows, Index count, Index epoch, Sums& sums);

  /// Applies the batch rule to the device's sums and codebook.
  void update_codebook(const cuda::SmoothingTaps& taps, double min_denominator);
  void download_codebook(Codebook& codebook) const;

  Moments compute_moments(const Selection& rows, const MetricSpace* space) const override;
  std::vector<double> multiply_covariance(const Covariance& covariance,
                                          std::span<const double> axes,
                                          Index axis_count) const override;
  std::vector<double> compute_squared_distances(const Selection& rows, const MetricSpace& space,
                                                std::span<const double> point) const override;

 private:
  /// Loads each block and calls `process(first_index)`, which returns false for an invalid row.
  /// `k` is 0 if the blocks are not searched. If `is_sampled`, `rows` selects from the engine's
  /// sample.
  template <class Process>
  void process_blocks(const Selection& rows, const MetricSpace* space, Use use, Index k,
                      const Process& process, bool is_sampled = false) const;
  void accumulate_blocks(const Selection& rows, Sums& sums, bool is_sampled) const;

  int ordinal_;
  Executor& executor_;
  cuda::EngineLease engine_;
  std::shared_ptr<const void> resident_values_;
  const MetricSpace* space_ = nullptr;
  Rows codebook_;  ///< Only its type and shape are used.
  std::vector<double> origin_;
  std::uint64_t seed_ = 0;
};

}  // namespace somite::detail
