// Exact distances: to each row's winner, and to its k nearest units.
#pragma once

#include "rerank.cuh"

namespace somite::detail::cuda {

/// Returns the distance that users see.
__device__ inline double finalize_distance(const SearchBatch& batch, double reduced_distance) {
  if (!isfinite(reduced_distance)) batch.status->has_invalid_row = 1;
  return batch.rows.zero_norm ? reduced_distance / 2 : sqrt(reduced_distance);
}

/// 8 lanes per row.
template <class T>
__global__ void measure_winners(SearchBatch batch) {
  const auto index = static_cast<int>(get_thread_index() / 8),
             row = min(index, batch.rows.count - 1);
  const double distance = compute_distance64<T>(batch, row, batch.winners[row]);
  if (threadIdx.x % 8 == 0 && index == row)
    batch.distances[row] = finalize_distance(batch, distance);
}

/// Returns the `k`-th lowest limit among the groups. Those are limits of `k` distinct units, so by
/// (3) in bounds.cuh it holds for all of the `k` nearest. The whole warp must call it.
__device__ inline float find_kth_limit(const SearchBatch& batch, const RowBounds& bounds, int row,
                                       int k) {
  if (k > batch.group_count) return INFINITY;
  unsigned long long previous = 0;
  for (int rank = 0; rank < k; ++rank) {
    unsigned long long lowest = ~0ull;
    for (int group = threadIdx.x % 32; group < batch.group_count; group += 32) {
      const float limit = bounds.compute_limit(batch.scores[batch.get_offset(group, row)],
                                               batch.group_norms[group]);
      const unsigned long long key = (1ull * __float_as_uint(limit) << 32) + group + 1;
      if (key > previous) lowest = min(lowest, key);
    }
    for (int offset = 1; offset < 32; offset *= 2)
      lowest = min(lowest, __shfl_xor_sync(all_lanes, lowest, offset));
    previous = lowest;
  }
  return __uint_as_float(static_cast<unsigned>(previous >> 32));
}

/// One warp per row. It measures every unit of the groups within the limit, in ascending order, and
/// keeps the row's output sorted by a stable insertion.
template <class T>
__global__ void find_nearest_units(SearchBatch batch, int k) {
  const auto row = static_cast<int>(get_thread_index() / 32);
  const int lane = threadIdx.x % 32;
  if (__any_sync(all_lanes, row >= batch.rows.count || batch.status->has_invalid_row)) return;
  int* const units = batch.winners + Index{row} * k;
  double* const distances = batch.distances + Index{row} * k;
  int size = 0;
  double kth_distance = 0;
  const auto insert_unit = [&](int unit, double distance) {
    int position = size;
    for (int moved_count = 32; moved_count == 32; position -= moved_count) {
      const int source = position - 1 - lane;
      const double other_distance = source >= 0 ? distances[source] : 0;
      const int other_unit = source >= 0 ? units[source] : 0;
      const bool is_moved = other_distance > distance;
      moved_count = __popcll(__ballot_sync(all_lanes, is_moved));
      __syncwarp();
      if (is_moved && source + 1 < k) {
        distances[source + 1] = other_distance;
        units[source + 1] = other_unit;
      }
    }
    if (lane == 0) {
      distances[position] = distance;
      units[position] = unit;
    }
    __syncwarp();
    size = min(size + 1, k);
    kth_distance = distances[size - 1];
  };

  const RowBounds bounds = batch.load_bounds(row);
  const float limit = find_kth_limit(batch, bounds, row, k);
  for (int group = 0; group < batch.group_count; ++group) {
    const float score = batch.scores[batch.get_offset(group, row)];
    if (bounds.compute_lower_bound(score, batch.group_norms[group]) > limit) continue;
    const int end = min((group + 1) * group_size, batch.units.count);
    for (int first = group * group_size; first < end; first += 4) {
      const double own = compute_distance64<T>(batch, row, min(first + lane / 8, end - 1));
      if (!__any_sync(all_lanes, size < k || own < kth_distance)) continue;
      for (int unit = first; unit < min(first + 4, end); ++unit) {
        const double distance = __shfl_sync(all_lanes, own, 8 * (unit - first));
        if (size < k || distance < kth_distance) insert_unit(unit, distance);
      }
    }
  }
  __syncwarp();
  for (int rank = lane; rank < k; rank += 32)
    distances[rank] = finalize_distance(batch, distances[rank]);
}

}  // namespace somite::detail::cuda
