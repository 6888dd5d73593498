// The filter for at most 64 columns. Rows are packed into registers, and the same kernel selects
// the winners, so it replaces pack_vectors, filter_units and select_winners.
#pragma once

#include "candidates.cuh"

namespace somite::detail::cuda {

constexpr int max_fused_steps = 4;
constexpr int fused_threads = 128;

// One warp per 32 rows. The packed units are read through the L1 cache.
template <class T, bool is_aligned, int step_count>
__global__ void __launch_bounds__(fused_threads, 3) filter_unpacked_rows(SearchBatch batch) {
  const auto first_row = static_cast<int>(get_thread_index() / 32 * 32);
  const int quad = threadIdx.x % 32 / 4, lane = threadIdx.x % 4, row = first_row + 8 * lane + quad;
  uint2 rows[4][step_count];
  VectorPacker<T, is_aligned> packers[4];
#pragma unroll
  for (int octet = 0; octet < 4; ++octet) {
    packers[octet] = {batch.rows, first_row + 8 * octet + quad};
#pragma unroll
    for (int step = 0; step < step_count; ++step)
      rows[octet][step] = packers[octet].pack_step(batch.rows, batch.transform, step);
  }
  VectorNorms row_norms{};
#pragma unroll
  for (int octet = 0; octet < 4; ++octet)
    if (const VectorNorms norms = packers[octet].reduce_norms(batch.rows, step_count, batch.status);
        octet == lane)
      row_norms = norms;
  batch.row_norms[row] = row_norms;
  const RowBounds bounds(row_norms, batch.extent->max_norm, step_count);

  CandidateRange range(row);
  const uint4* units = batch.packed_units + threadIdx.x % 32;
#pragma unroll 1
  for (int group = 0; group < batch.group_count; ++group, units += step_count * step_elements) {
    const GroupNorms group_norms = batch.group_norms[group];
    float biases[16], sums[2][8][4] = {};
    batch.load_biases(group, biases);
#pragma unroll
    for (int index = 0; index < 4 * step_count; ++index) {
      const uint4 bits = units[32 * index];
#pragma unroll
      for (int fragment = 0; fragment < 2; ++fragment) {
        const uint2 low = rows[2 * fragment][index / 4], high = rows[2 * fragment + 1][index / 4];
        const uint4 row_bits{low.x, high.x, low.y, high.y};
        multiply_fragments(sums[fragment][index % 4 * 2], row_bits, {bits.x, bits.y});
        multiply_fragments(sums[fragment][index % 4 * 2 + 1], row_bits, {bits.z, bits.w});
      }
    }
    const Index offset = batch.get_offset(group, first_row);
    const float score = store_candidates(sums, biases, bounds, group_norms, batch.scores + offset,
                                         batch.masks + 4 * offset);
    range.add_group(group, score, bounds, group_norms);
  }
  __syncwarp();  // store_result reads the masks that other lanes wrote.
  if (row < batch.rows.count) range.store_result(batch);
}

}  // namespace somite::detail::cuda
