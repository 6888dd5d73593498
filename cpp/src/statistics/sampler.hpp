// Draws the samples that subsampled epochs read.
//
// Half of a sample is drawn by weight and half by weighted squared distance from the mean. Each row
// is reweighted by its inverse probability, so the sums are unbiased. A uniform sample would often
// omit a small, distant group, which would then permanently lose its units.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/random.hpp"
#include "data/row_cache.hpp"
#include "metric/metric_space.hpp"
#include "parallel/executor.hpp"

namespace somite::detail {

/// Draws `count` rows by weight, one from each stratum of the data's order, or all rows if there
/// are no more than `count`. A row that is drawn twice appears once, with the sum of both weights.
RowSample draw_stratified_sample(const Selection& rows, Index count, const Random& random);

class Sampler {
 public:
  /// `max_sample_size` bounds the `count` of `draw`. `mean` is of the rows as `space` reads them.
  Sampler(const Selection& rows, const MetricSpace& space, std::span<const double> mean,
          Index max_sample_size, std::uint64_t seed, Executor& executor);

  /// The result reuses the memory of `sample`.
  [[nodiscard]] RowSample draw(Index count, Index epoch, Executor& executor,
                               RowSample sample = {}) const;

  /// Returns `rows`, the constructor's argument, with the cache from which to read samples.
  [[nodiscard]] Selection attach_cache(Selection rows) const {
    if (cache_->row_count() > 0) rows.cache = &*cache_;
    return rows;
  }

 private:
  void draw_candidates(const Selection& rows, Index max_count, Executor& executor);

  std::uint64_t seed_;
  Index candidate_count_ = 0;
  Buffer<Index> rows_;
  Buffer<double> weights_;  ///< Each candidate's weight divided by its probability.
  Buffer<double> cumulative_probabilities_;  ///< They end with infinite padding.
  double total_probability_ = 0;
  std::optional<RowCache> cache_;  ///< Of the candidates.
};

}  // namespace somite::detail
