// The output of both filters. For each row and group of 64 units it has 12 bytes: the highest
// score, and a bit mask of the units that the bound cannot exclude given that score.
#pragma once

#include "pack.cuh"

namespace somite::detail::cuda {

// A row with more than one candidate. Its candidates are in [first_group, last_group].
struct alignas(16) AmbiguousRow {
  int row, first_group, last_group;
  float limit;
};

/// The device pointers and sizes for the search of one block of rows.
struct SearchBatch {
  Vectors rows, units;
  const double* scale;
  int padded_row_count, group_count, step_count;
  const uint4 *packed_rows, *packed_units;
  AffineTransform transform;
  VectorNorms* row_norms;
  const GroupNorms* group_norms;
  const float* biases;
  const CodebookExtent* extent;
  float* scores;    ///< [group][padded row]
  uint16_t* masks;  ///< [group][padded row][4]
  AmbiguousRow* ambiguous_rows;
  BlockStatus* status;
  int* winners;
  double* distances;

  __device__ RowBounds load_bounds(int row) const {
    return {row_norms[row], extent->max_norm, step_count};
  }
  __device__ Index get_offset(int group, int row) const {
    return static_cast<Index>(group) * padded_row_count + row;
  }
  __device__ unsigned long long load_mask(int group, int row) const {
    unsigned long long mask;
    memcpy(&mask, __builtin_assume_aligned(masks + 4 * get_offset(group, row), 8), 8);
    const int padding_count = (group + 1) * group_size - units.count;
    return padding_count > 0 ? mask << padding_count >> padding_count : mask;
  }
  __device__ void load_biases(int group, float (&lane_biases)[16]) const {
    const float* source = biases + group * group_size + threadIdx.x % 4 * 16;
    memcpy(lane_biases, __builtin_assume_aligned(source, 16), sizeof(lane_biases));
  }
};

// Reduces 32 rows by 64 units. `sums[fragment][pair][2 * half + i]` is the product of row
// `16 * fragment + 8 * half + quad` and unit `16 * lane + 2 * pair + i`. Each lane evaluates the
// bound of one row, `8 * lane + quad`, and returns its highest score.
__device__ inline float store_candidates(const float (*sums)[8][4], const float (&biases)[16],
                                         const RowBounds& bounds, GroupNorms group, float* scores,
                                         uint16_t* masks) {
  const int quad = threadIdx.x % 32 / 4, lane = threadIdx.x % 4;
  const auto get_score = [&](int octet, int unit) {
    return sums[octet / 2][unit / 2][octet % 2 * 2 + unit % 2] + biases[unit];
  };
  float row_maximum = 0;
#pragma unroll
  for (int octet = 0; octet < 4; ++octet) {
    float maximum = get_score(octet, 0);
#pragma unroll
    for (int unit = 1; unit < 16; ++unit) maximum = fmaxf(maximum, get_score(octet, unit));
    maximum = fmaxf(maximum, __shfl_xor_sync(all_lanes, maximum, 1));
    maximum = fmaxf(maximum, __shfl_xor_sync(all_lanes, maximum, 2));
    if (octet == lane) row_maximum = maximum;
  }
  scores[8 * lane + quad] = row_maximum;
  const float row_threshold = bounds.compute_threshold(row_maximum, group);
#pragma unroll
  for (int octet = 0; octet < 4; ++octet) {
    const float threshold = __shfl_sync(all_lanes, row_threshold, octet, 4);
    unsigned excluded = 0;
    // Shifts in the sign bit: one addition and one integer instruction per score.
#pragma unroll
    for (int unit = 15; unit >= 0; --unit)
      excluded = __funnelshift_l(__float_as_uint(get_score(octet, unit) - threshold), excluded, 1);
    masks[octet * 32 + threadIdx.x % 32] = static_cast<uint16_t>(~excluded);
  }
  return row_maximum;
}

// The range of groups that can hold one row's winner. Groups are added in ascending order.
class CandidateRange {
 public:
  __device__ explicit CandidateRange(int row) : entry_{row, 0, 0, INFINITY} {}

  __device__ void add_group(int group, float score, const RowBounds& bounds, GroupNorms norms) {
    const float lower_bound = bounds.compute_lower_bound(score, norms);
    const float limit = bounds.compute_limit(score, norms);
    if (limit < minimum_lower_bound_) entry_.first_group = group;  // Excludes all earlier groups.
    minimum_lower_bound_ = fminf(minimum_lower_bound_, lower_bound);
    entry_.limit = fminf(entry_.limit, limit);
    if (lower_bound <= entry_.limit) entry_.last_group = group;
  }

  // A single candidate is the winner. Otherwise the row is appended to `ambiguous_rows`.
  __device__ void store_result(const SearchBatch& batch) const {
    const unsigned long long mask = batch.load_mask(entry_.first_group, entry_.row);
    if (entry_.first_group == entry_.last_group && __popcll(mask) == 1)
      batch.winners[entry_.row] = entry_.first_group * group_size + __ffsll(mask) - 1;
    else
      batch.ambiguous_rows[atomicAdd(&batch.status->ambiguous_count, 1)] = entry_;
  }

 private:
  AmbiguousRow entry_;
  float minimum_lower_bound_ = INFINITY;
};

}  // namespace somite::detail::cuda
