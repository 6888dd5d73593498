// Finds the winner of each ambiguous row by direct differences: in float32 where the error bound
// separates two distances, and in float64 otherwise.
#pragma once

#include "candidates.cuh"

namespace somite::detail::cuda {

/// In the units of the transform.
template <class T, bool is_aligned, int lane_count>
__device__ float compute_distance32(const SearchBatch& batch, int row, int unit) {
  const int column_count = batch.rows.column_count;
  const T *row_values = batch.rows.get_vector<T>(row),
          *unit_values = batch.units.get_vector<T>(unit);
  float sums[4] = {};
#pragma unroll(lane_count / 8)
  for (int column = threadIdx.x % lane_count * 4; column < column_count; column += lane_count * 4) {
    const ColumnQuad<T> left = load_columns<is_aligned>(row_values, column, column_count);
    const ColumnQuad<T> right = load_columns<is_aligned>(unit_values, column, column_count);
    const auto factor = static_cast<const ColumnQuad<T>*>(batch.transform.factor)[column / 4];
#pragma unroll
    for (int index = 0; index < 4; ++index) {
      const auto difference =
          static_cast<float>((left.values[index] - right.values[index]) * factor.values[index]);
      sums[index] = fmaf(difference, difference, sums[index]);
    }
  }
  float sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  for (int offset = 1; offset < lane_count; offset *= 2)
    sum += __shfl_xor_sync(all_lanes, sum, offset);
  return batch.rows.has_zero_norm(row) || batch.units.has_zero_norm(unit) ? NAN : sum;
}

/// The reduced distance that defines the winner. A vector of zero norm has similarity 0.
template <class T>
__device__ double compute_distance64(const SearchBatch& batch, int row, int unit) {
  const double sum =
      sum_squared_differences(batch.rows.get_vector<T>(row), batch.units.get_vector<T>(unit),
                              batch.scale, batch.rows.column_count);
  return batch.rows.has_zero_norm(row) || batch.units.has_zero_norm(unit) ? 2 : sum;
}

// `lane_count` lanes per ambiguous row. Control flow is uniform across the warp: a row with no
// candidate left measures unit 0 and discards the result. Candidates are visited in ascending
// order, and only a strictly nearer one replaces the winner, so ties go to the lowest index.
template <class T, bool is_aligned, int lane_count>
__global__ void __launch_bounds__(block_threads, 4) rerank_candidates(SearchBatch batch) {
  const int lane = threadIdx.x % lane_count, first_lane = threadIdx.x % 32 - lane;
  const int ambiguous_count = batch.status->ambiguous_count;
  // A float32 distance has at most `column_count / (4 * lane_count) + 14` roundings in sequence.
  // The factor covers two such distances and the comparison; the addend covers underflow. An
  // overflow proves nothing.
  const float factor = 1 + 2.1f * (batch.rows.column_count / (4 * lane_count) + 16) * unit_roundoff;
  const auto is_nearer = [&](float left, float right) {
    return fmaf(left, factor, 0x1p-100f) < right && right < INFINITY;
  };
  const bool is_skipped = batch.status->has_invalid_row;

  for (auto index = static_cast<int>(get_thread_index() / lane_count);
       __any_sync(all_lanes, index < ambiguous_count);
       index += gridDim.x * (block_threads / lane_count)) {
    const AmbiguousRow entry = batch.ambiguous_rows[min(index, ambiguous_count - 1)];
    const RowBounds bounds = batch.load_bounds(entry.row);
    int winner = -1;
    float winner_distance32 = 0;
    double winner_distance64 = -1;  // Negative until computed.
    const auto compare_candidate = [&](int unit) {
      const float distance32 =
          compute_distance32<T, is_aligned, lane_count>(batch, entry.row, max(unit, 0));
      bool is_winner = unit >= 0 && (winner < 0 || is_nearer(distance32, winner_distance32));
      const bool is_undecided =
          unit >= 0 && !is_winner && !is_nearer(winner_distance32, distance32);
      double distance64 = -1;
      if (__any_sync(all_lanes, is_undecided)) {
        if (__any_sync(all_lanes, is_undecided && winner_distance64 < 0))
          winner_distance64 = compute_distance64<T>(batch, entry.row, max(winner, 0));
        distance64 = compute_distance64<T>(batch, entry.row, max(unit, 0));
        if (is_undecided) is_winner = distance64 < winner_distance64;
      }
      if (!is_winner) return;
      winner = unit;
      winner_distance32 = distance32;
      winner_distance64 = distance64;
    };
    // Each lane holds the mask of one group.
    for (int group = entry.first_group + lane; __any_sync(all_lanes, group <= entry.last_group);
         group += lane_count) {
      unsigned long long mask = 0;
      if (group <= entry.last_group && !is_skipped) {
        const float score = batch.scores[batch.get_offset(group, entry.row)];
        if (bounds.compute_lower_bound(score, batch.group_norms[group]) <= entry.limit)
          mask = batch.load_mask(group, entry.row);
      }
      while (const unsigned warp_sources = __ballot_sync(all_lanes, mask != 0)) {
        const int source = __ffs(warp_sources >> first_lane & all_lanes >> (32 - lane_count)) - 1;
        const int unit = mask ? group * group_size + __ffsll(mask) - 1 : -1;
        if (lane == source) mask &= mask - 1;
        compare_candidate(__shfl_sync(all_lanes, unit, max(source, 0), lane_count));
      }
    }
    if (lane != 0 || index >= ambiguous_count) continue;
    batch.winners[entry.row] = max(winner, 0);
    if (!isfinite(winner_distance64)) batch.status->has_invalid_row = 1;
  }
}

}  // namespace somite::detail::cuda
