// The tiled filter: a pipelined tensor-core product of packed rows and packed units.
#pragma once

#include "candidates.cuh"

namespace somite::detail::cuda {

// A block multiplies 2 groups of rows by 2 groups of units, one pair per warp. A pipeline stage is
// 32 columns. The 48 KB of shared memory fit twice on every device from sm_80 on.
constexpr int tile_groups = 2, tile_size = tile_groups * group_size, filter_threads = 128;
constexpr int stage_count = 3, group_elements = 2 * step_elements;
constexpr int stage_elements = 2 * tile_groups * group_elements;

// Consecutive blocks take this many row tiles against the same units, for reuse in the L2 cache.
constexpr int band_tiles = 8;

// A block takes one tile of rows and up to `tiles_per_block` consecutive tiles of units.
static __global__ void __launch_bounds__(filter_threads, 2)
    filter_units(SearchBatch batch, int tiles_per_block) {
  constexpr int fragment_count = group_size / 16;
  const int unit_tile_count = (batch.group_count + tile_groups - 1) / tile_groups;
  const int span_count = (unit_tile_count + tiles_per_block - 1) / tiles_per_block;
  const int row_tile =
      blockIdx.x / (band_tiles * span_count) * band_tiles + blockIdx.x % band_tiles;
  if (row_tile * tile_size >= batch.rows.count) return;
  const int first_tile = blockIdx.x / band_tiles % span_count * tiles_per_block;
  const int tile_count = min(tiles_per_block, unit_tile_count - first_tile);
  const int slice_count = batch.step_count / 2, group_stride = batch.step_count * step_elements;

  // The copy pipeline runs across tile boundaries.
  uint4* const shared = get_shared_memory();
  const uint4* row_source =
      batch.packed_rows + Index{row_tile} * tile_groups * group_stride + threadIdx.x;
  const uint4* unit_source =
      batch.packed_units + Index{first_tile} * tile_groups * group_stride + threadIdx.x;
  int copy_slice = 0, remaining_tiles = tile_count;
  const auto copy_stage = [&](int stage) {
    if (remaining_tiles > 0) {
#pragma unroll
      for (int group = 0; group < 2 * tile_groups; ++group) {
        const uint4* source = group < tile_groups
                                  ? row_source + group * group_stride
                                  : unit_source + (group - tile_groups) * group_stride;
        uint4* target = shared + stage * stage_elements + group * group_elements + threadIdx.x;
#pragma unroll
        for (int offset = 0; offset < group_elements; offset += filter_threads)
          copy_async(target + offset, source + offset);
      }
      row_source += group_elements;
      unit_source += group_elements;
      if (++copy_slice == slice_count) {
        copy_slice = 0;
        --remaining_tiles;
        row_source -= group_stride;
        unit_source += (tile_groups - 1) * group_stride;
      }
    }
    commit_copies();
  };
  for (int stage = 0; stage < stage_count; ++stage) copy_stage(stage);

  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  const int warp_row = warp / tile_groups * group_size;
  const int warp_group = warp % tile_groups, first_row = row_tile * tile_size + warp_row;
  RowBounds bounds[fragment_count / 2];
#pragma unroll
  for (int part = 0; part < fragment_count / 2; ++part)
    bounds[part] = batch.load_bounds(first_row + 32 * part + lane % 4 * 8 + lane / 4);

  uint4 rows[2][fragment_count], units[2][4];
  float sums[fragment_count][8][4];
  int stage = 0;
  const int row_offset = warp_row / group_size * group_elements + lane;
  const int unit_offset = (tile_groups + warp_group) * group_elements + lane;
  const auto load_step = [&](int step) {
    const uint4* source = shared + stage * stage_elements + step * step_elements;
#pragma unroll
    for (int index = 0; index < fragment_count; ++index)
      rows[step][index] = source[row_offset + 32 * index];
#pragma unroll
    for (int index = 0; index < 4; ++index) units[step][index] = source[unit_offset + 32 * index];
  };
  const auto multiply_step = [&](int step) {
#pragma unroll
    for (int index = 0; index < 4; ++index) {
      const uint4 bits = units[step][index];
#pragma unroll
      for (int fragment = 0; fragment < fragment_count; ++fragment) {
        multiply_fragments(sums[fragment][2 * index], rows[step][fragment], {bits.x, bits.y});
        multiply_fragments(sums[fragment][2 * index + 1], rows[step][fragment], {bits.z, bits.w});
      }
    }
  };
  // The fragments of each step are loaded while the previous step is multiplied.
  const auto multiply_slice = [&] {
    load_step(1);
    multiply_step(0);
    wait_for_copies<stage_count - 2>();
    __syncthreads();
    const int free_stage = stage;
    stage = stage + 1 == stage_count ? 0 : stage + 1;
    load_step(0);
    copy_stage(free_stage);
    multiply_step(1);
  };

  wait_for_copies<stage_count - 1>();
  __syncthreads();
  load_step(0);
  for (int tile = first_tile; tile < first_tile + tile_count; ++tile) {
    const int group = tile * tile_groups + warp_group;
    const GroupNorms group_norms = batch.group_norms[group];
    float biases[16];
    batch.load_biases(group, biases);
#pragma unroll
    for (int index = 0; index < fragment_count * 32; ++index)
      sums[index / 32][index / 4 % 8][index % 4] = 0;
    multiply_slice();  // Peeled, so that the zeros above become constant operands.
#pragma unroll 1
    for (int slice = 1; slice < slice_count; ++slice) multiply_slice();
    if (group >= batch.group_count) continue;
#pragma unroll
    for (int part = 0; part < fragment_count / 2; ++part) {
      const Index offset = batch.get_offset(group, first_row + 32 * part);
      store_candidates(sums + 2 * part, biases, bounds[part], group_norms, batch.scores + offset,
                       batch.masks + 4 * offset);
    }
  }
}

// One thread per row.
static __global__ void select_winners(SearchBatch batch) {
  const auto row = static_cast<int>(get_thread_index());
  if (row >= batch.rows.count) return;
  const RowBounds bounds = batch.load_bounds(row);
  CandidateRange range(row);
#pragma unroll 8
  for (int group = 0; group < batch.group_count; ++group)
    range.add_group(group, batch.scores[batch.get_offset(group, row)], bounds,
                    batch.group_norms[group]);
  range.store_result(batch);
}

inline void launch_filter(const SearchBatch& batch, int tiles_per_block) {
  const Index block_count = round_up(ceil_div(batch.rows.count, tile_size), band_tiles) *
                            ceil_div(batch.group_count, tile_groups * tiles_per_block);
  launch_kernel(filter_units, block_count, filter_threads,
                stage_count * stage_elements * sizeof(uint4), batch, tiles_per_block);
}

}  // namespace somite::detail::cuda
