// The interface of libsomite_cuda.so, which contains all device code and the CUDA runtime.
//
// An engine works on one block of rows at a time. Loops over blocks and epochs, sampling and the
// neighborhood functions stay in the core.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <somite/grid.hpp>
#include <somite/rows.hpp>
#include <span>
#include <string>
#include <vector>

#include "base/random.hpp"

namespace somite::detail::cuda {

/// Calls `body(first, end)` on host threads, for ranges that cover `count` items of `item_bytes`.
using ParallelFor = std::function<void(Index count, Index item_bytes,
                                       const std::function<void(Index first, Index end)>& body)>;

struct RowBlock {
  Rows view{};
  Index first_row = 0;  ///< In `view`. Unused if there are `row_indices`.
  Index row_count = 0;
  const Index* row_indices = nullptr;  ///< In host memory, like `weights`. Null: consecutive rows.
  const double* weights = nullptr;
  /// The engine converts the rows to float64 if set, else to float32.
  bool is_float64 = false;
  /// Normalizes the rows under the engine's angular metric. Requires `is_float64`.
  bool normalize = false;
  /// Makes a row invalid that has weight and a zero norm.
  bool is_training = false;
  /// Takes the indices and weights from the engine's current sample, starting at `first_row`.
  bool is_sampled = false;
  /// For rows in host memory: writes `count` converted rows, in place of reading `view`.
  std::function<void(Index first, Index count, void* out)> read_rows{};
};

/// The neighborhood function at the offsets `-(n - 1) .. n - 1` along an axis of `n` units.
struct SmoothingTaps {
  Shape shape{};
  bool is_hex = false;
  bool is_toroidal = false;
  std::vector<double> vertical{};  ///< Empty unless the function is separable.
  /// For each row offset from 0, three lines: the source row is shifted by -1, 0 or 1 half steps.
  std::vector<double> horizontal{};
};

/// The fields of `MetricSpace` that the device needs.
struct MetricParameters {
  std::vector<double> scale{};
  std::vector<double> centering_direction{};  ///< Empty unless rows are centered.
  std::vector<double> scaled_direction{};
  bool centers_uniformly = false;
  bool operator==(const MetricParameters&) const = default;
};

struct ColumnMoments {
  double weight, mean, squares, min, max;
};

/// One thread at a time may use an engine. A CUDA failure throws std::runtime_error. A method that
/// returns `bool` returns false, with an unspecified result, if a row of the block is invalid: it
/// has a value or distance that is not finite, or see `RowBlock::is_training`.
class Engine {
 public:
  virtual ~Engine() = default;

  virtual void set_parallel_for(ParallelFor parallel_for) = 0;
  /// Waits for the device, after which it reads none of the caller's memory. False: it failed.
  virtual bool synchronize() noexcept = 0;
  /// Returns the maximum `RowBlock::row_count`, which bounds the scratch memory.
  [[nodiscard]] virtual Index get_block_size(Index row_bytes, Index unit_count, Index k) const = 0;

  /// Returns a dense copy of host rows in device memory, or null if it would take more than 80% of
  /// the free memory.
  virtual std::shared_ptr<const void> upload_rows(const RowBlock& block) = 0;
  /// Sets the block that the methods below read.
  virtual void load_block(const RowBlock& block) = 0;
  virtual void download_block(void* out) = 0;

  virtual void set_metric(const MetricParameters& metric) = 0;
  /// `codebook` is dense float32 or float64, in host memory.
  virtual void set_codebook(const Rows& codebook) = 0;
  virtual void download_codebook(void* out) = 0;
  /// Writes `k` results per row, nearest first. `distances` may be null.
  virtual bool search_block(Index k, std::int64_t* units, double* distances) = 0;

  virtual void clear_sums(std::span<const double> origin) = 0;
  virtual bool accumulate_block() = 0;
  /// Writes those fields of `Sums`. `values` may be null.
  virtual void download_sums(double* weights, double* errors, double* values) = 0;
  /// Applies the batch rule to the units whose smoothed weight exceeds `min_weight`.
  virtual void update_codebook(const SmoothingTaps& taps, double min_weight) = 0;

  /// Writes one result per column.
  virtual bool compute_moments(ColumnMoments* out) = 0;
  /// Adds the block's term of the covariance product to `out`, columns by `axis_count`. Empty
  /// `axes` stand for the identity.
  virtual void add_covariance_product(std::span<const double> mean, std::span<const double> factor,
                                      std::span<const double> axes, Index axis_count,
                                      double* out) = 0;
  /// Writes each row's scaled, squared distance to `point`.
  virtual void compute_squared_distances(std::span<const double> point, double* out) = 0;

  // The steps of `Sampler`, for rows without weights. A row may be in a sample several times.

  /// Makes the candidates the current sample.
  virtual void select_candidates(Index row_count, Index count, const Random& random) = 0;
  /// Measures the block, which begins at candidate `first`.
  virtual void measure_candidates(std::span<const double> mean, Index first) = 0;
  /// Replaces the current sample. All candidates must have been measured.
  virtual void draw_sample(Index count, const Random& random) = 0;
  virtual void download_sample(Index count, Index* row_indices, double* weights) = 0;
};

/// What the library's one symbol, `somite_get_cuda_library`, returns.
struct Library {
  const char* version;
  /// Returns the name of each device, or none and sets `cause` to "no driver" or "no device".
  std::vector<std::string> (*list_devices)(std::string& cause, std::string& detail);
  /// Returns the first device's name, or "" if only `list_devices`, which starts CUDA, can tell.
  std::string (*find_name_without_cuda)();
  std::unique_ptr<Engine> (*create_engine)(int ordinal);
};

}  // namespace somite::detail::cuda
