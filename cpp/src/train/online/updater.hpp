// The online rule's working copy of the codebook, and the steps that update it.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "data/selection.hpp"
#include "model/model.hpp"
#include "parallel/executor.hpp"
#include "topology/smoother.hpp"
#include "train/schedule.hpp"

namespace somite::detail {

/// The inputs of an updater. The referenced objects must outlive it.
struct OnlineUpdateContext {
  const Grid& grid;
  const MetricSpace& space;
  const Moments& moments;           ///< Of the training rows, as `space` reads them.
  const Selection& reference_rows;  ///< Their median is the origin of the working copy.
  const Schedule& schedule;
  NeighborhoodFunction neighborhood;
  Executor& executor;
};

class OnlineUpdater {
 public:
  OnlineUpdater() = default;
  OnlineUpdater(const OnlineUpdater&) = delete;
  OnlineUpdater& operator=(const OnlineUpdater&) = delete;
  virtual ~OnlineUpdater() = default;

  /// Steps run in blocks that start at multiples of this size. Splitting a run elsewhere changes
  /// the rounding.
  [[nodiscard]] virtual Index block_size() const { return 1; }
  /// Runs one step per row, starting at step `t`, and adds the winners' distances to `errors`.
  virtual void run_steps(const Selection& rows, Index t, Tally& errors) = 0;
  [[nodiscard]] virtual Codebook export_codebook() const = 0;

  /// Appends the exact working copy, in a layout that does not depend on the CPU.
  virtual void save_state(std::vector<double>& out) const = 0;
  /// Throws if the size of `state` does not match the map.
  virtual void restore_state(std::span<const double> state) = 0;
};

std::unique_ptr<OnlineUpdater> create_dense_updater(const OnlineUpdateContext& context,
                                                    const Codebook& start);
/// For a space that satisfies `MetricSpace::is_packed`.
std::unique_ptr<OnlineUpdater> create_packed_updater(const OnlineUpdateContext& context,
                                                     const Codebook& start);
/// For rows that satisfy `MetricSpace::supports_nonzeros`.
std::unique_ptr<OnlineUpdater> create_sparse_updater(const OnlineUpdateContext& context,
                                                     const Codebook& start);

}  // namespace somite::detail
