// Draws the samples of statistics/sampler.hpp for rows without weights, in device memory. The host
// takes longer to draw a row than the device takes to search it.
#pragma once

#include "platform.cuh"

namespace somite::detail::cuda {

constexpr int segment_length = 512;

__device__ inline double draw_position(const Random& random, Index index, double stratum) {
  return (static_cast<double>(index) + random.draw_uniform(index)) * stratum;
}

static __global__ void draw_candidates(Random random, Index row_count, Index count, Index* out) {
  const Index index = get_thread_index();
  if (index >= count) return;
  const double position = draw_position(random, index, static_cast<double>(row_count) / count);
  out[index] = row_count == count ? index : min(static_cast<Index>(position), row_count - 1);
}

/// One warp per segment: replaces its values by their running sums, in a fixed order.
static __global__ void scan_segments(double* values, Index count, Index length, double* totals) {
  const Index segment = get_thread_index() / 32, end = min(count, (segment + 1) * length);
  const int lane = threadIdx.x % 32;
  double total = 0;
  for (Index index = segment * length + lane; index - lane < end; index += 32) {
    double sum = index < end ? values[index] : 0;
    for (int offset = 1; offset < 32; offset *= 2) {
      const double other = __shfl_sync(all_lanes, sum, max(lane - offset, 0));
      if (lane >= offset) sum += other;
    }
    if (index < end) values[index] = total + sum;
    total += __shfl_sync(all_lanes, sum, 31);
  }
  if (lane == 0 && segment * length < count) totals[segment] = total;
}

struct Candidates {
  const Index* rows;
  Index count;
  double weight;
  /// Running sums of the squared distances: within each segment, over the segments, and in all.
  const double *local_sums, *segment_sums, *total;
};

static __global__ void draw_rows(Candidates candidates, Random random, Index count, Index* rows,
                                 double* weights) {
  const Index index = get_thread_index();
  if (index >= count) return;
  const double variance = *candidates.total / candidates.count;
  const double factor = variance >= 0x1p-1022 && variance < INFINITY ? 1 / variance : 0;
  // The probability of the candidates before `end`, times the number of candidates.
  const auto get_cumulative = [&](Index end) -> double {
    if (end == 0 || factor == 0) return end;
    const Index segment = (end - 1) / segment_length;
    const double offset = segment > 0 ? candidates.segment_sums[segment - 1] : 0;
    return end + (offset + candidates.local_sums[end - 1]) * factor;
  };
  const double stratum = get_cumulative(candidates.count) / count;
  const double position = draw_position(random, index, stratum);
  Index low = 0;
  for (Index high = candidates.count - 1; low < high;) {
    const Index middle = (low + high) / 2;
    if (get_cumulative(middle + 1) <= position) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  rows[index] = candidates.rows[low];
  weights[index] = candidates.weight * stratum / (get_cumulative(low + 1) - get_cumulative(low));
}

class RowSampler {
 public:
  void select_candidates(Index row_count, Index count, const Random& random) {
    launch_threads(draw_candidates, count, random, row_count, count,
                   candidate_rows_.reserve(count));
    const Index segment_count = ceil_div(count, segment_length);
    double* const sums = sums_.reserve(count + segment_count + 1);
    candidates_ = {candidate_rows_.data(),
                   count,
                   static_cast<double>(row_count) / count,
                   sums,
                   sums + count,
                   sums + count + segment_count};
    row_indices = candidate_rows_.data();
    weights = nullptr;
  }

  /// Receives each candidate's squared distance from the mean, before the first `draw_sample`.
  double* get_distances() const { return sums_.data(); }

  void draw_sample(Index count, const Random& random) {
    if (weights == nullptr) {
      const Index segment_count = ceil_div(candidates_.count, segment_length);
      double* const segment_sums = sums_.data() + candidates_.count;
      launch_threads(scan_segments, 32 * segment_count, sums_.data(), candidates_.count,
                     Index{segment_length}, segment_sums);
      launch_threads(scan_segments, 32, segment_sums, segment_count, segment_count,
                     segment_sums + segment_count);
    }
    row_indices = sample_rows_.reserve(count);
    weights = sample_weights_.reserve(count);
    launch_threads(draw_rows, count, candidates_, random, count, sample_rows_.data(),
                   sample_weights_.data());
  }

  /// The current sample: at first the candidates.
  const Index* row_indices = nullptr;
  const double* weights = nullptr;

 private:
  Candidates candidates_{};
  Array<Index> candidate_rows_, sample_rows_;
  Array<double> sums_, sample_weights_;
};

}  // namespace somite::detail::cuda
