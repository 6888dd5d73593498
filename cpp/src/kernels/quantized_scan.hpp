// Scoring of quantized points. A query block has one row in each lane, so finding the minimum
// score, testing a tile and counting candidates need no operation across lanes.
#pragma once

#include <cstring>

#include "base/compiler.hpp"
#include "kernels/quantized_candidates.hpp"
#include "kernels/transpose.hpp"

namespace somite::detail {
namespace {

/// Any tile is a valid start for a scan, so a center's index replaces the low bits of its score.
void find_nearest_tiles(const QuantizedCodebookView& codebook, const std::int32_t* queries,
                        std::int32_t* nearest_tiles) {
  std::int32_t mask = group_size - 1;
  while (mask + 1 < codebook.centers.count) mask += mask + 1;
  const auto replace_bits = [](const Floats& score, std::int32_t kept, const Ints& index) {
    return xsimd::bitwise_cast<float>((xsimd::bitwise_cast<std::int32_t>(score) & kept) | index);
  };
  alignas(64) static constexpr std::array<std::int32_t, group_size> points{
      0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  FloatPair lowest{Floats(infinity<float>), Floats(infinity<float>)};
  const auto add_index = [&](Index point, Index, const Floats& score) SOMITE_INLINE_LAMBDA {
    return replace_bits(score, ~mask, Ints(points[point]));
  };
  dispatch_scorer(
      codebook, codebook.centers, queries, [&](const auto& scorer) SOMITE_INLINE_LAMBDA {
        for (Index group = 0, end = count_groups(codebook.centers); group < end; ++group) {
          const FloatPair scores = scorer.reduce_group(group, add_index);
          const Ints first(static_cast<std::int32_t>(group * group_size));
          lowest = min_pair(
              lowest, {replace_bits(scores[0], -1, first), replace_bits(scores[1], -1, first)});
        }
      });
  for (Index h = 0; h < 2; ++h)
    (xsimd::bitwise_cast<std::int32_t>(lowest[h]) & mask)
        .store_unaligned(nearest_tiles + (h * width));
}

void bound_tile_distances(const QuantizedCodebookView& codebook, const std::int32_t* queries,
                          float* out) {
  const GroupScorer<> scorer(codebook, codebook.units, queries);
  const FloatPair offset{RowBounds(codebook, queries).get_score_offset(),
                         RowBounds(codebook, queries + width).get_score_offset()};
  for (Index group = 0, count = count_groups(codebook.units); group < count; out += lanes) {
    FloatPair lowest{Floats(infinity<float>), Floats(infinity<float>)};
    for (const Index end = min_index(group + codebook.groups_per_tile, count); group < end; ++group)
      lowest = min_pair(lowest, scorer.reduce_group(group, [](Index, Index, const Floats& score) {
        return score;
      }));
    store_pair({lowest[0] + offset[0], lowest[1] + offset[1]}, out);
  }
}

/// Whole vectors are written in order, so a later row overwrites the excess of the one before.
void unpack_query_block(const std::int32_t* queries, Index word_count, std::int32_t* rows) {
  for (Index lane = 0; lane < lanes; lane += width) {
    for (Index next = 0; next < word_count; next += width) {
      const Index word = next == 0 ? 0 : min_index(next, word_count - width);
      SquareTile tile;
      SOMITE_UNROLL for (Index i = 0; i < width; ++i) {
        const Index source = min_index(word + i, word_count - 1);
        tile[i] = xsimd::bitwise_cast<float>(load(queries + (source * lanes) + lane));
      }
      transpose_tile(tile);
      SOMITE_UNROLL for (Index i = 0; i < width; ++i) {
        xsimd::bitwise_cast<std::int32_t>(tile[i]).store_unaligned(
            rows + ((lane + i) * word_count) + word);
      }
    }
  }
}

void gather_query_block(const std::int32_t* rows, const std::int32_t* indices, Index word_count,
                        std::int32_t* queries) {
  transpose_rows(word_count, reinterpret_cast<float*>(queries), [&](Index lane, Index word) {
    return xsimd::bitwise_cast<float>(load(rows + (indices[lane] * word_count) + word));
  });
}

SOMITE_NOINLINE void score_center_group(const QuantizedCodebookView& codebook, ScanState& scan,
                                        Index group) {
  scan.visited[group] |= has_scores_bit;
  dispatch_scorer(codebook, codebook.centers, scan.queries,
                  [&](const auto& scorer) SOMITE_INLINE_LAMBDA {
                    scorer.score_group(group, scan.center_scores + (group * group_size * lanes));
                  });
}

/// Appends a slot for each group of the first `count` listed tiles. Returns the lower of their
/// scores and the first `top_scores`.
template <bool uses_quads, class Scorer>
SOMITE_INLINE FloatPair append_slots(const QuantizedCodebookView& codebook, const Scorer& scorer,
                                     ScanState& scan, Index count) {
  FloatPair lowest = load_pair(scan.top_scores);
  QuadPositions positions;
  SOMITE_UNROLL for (Index i = 0; i < (uses_quads ? 2 * quad_size : 0); ++i) {
    positions[i / 2][i % 2] = load(scan.positions + (i * width));
  }
  const Index groups_per_tile = codebook.groups_per_tile;
  const Index group_count = count_groups(codebook.units);
  std::int32_t* const groups = scan.slot_groups;
  float* const slots = scan.slots;
  Index slot_count = scan.slot_count;
  for (const std::int32_t *tile = scan.tiles, *const last = tile + count; tile < last; ++tile) {
    const Index end = min_index((*tile + 1) * groups_per_tile, group_count);
    for (Index group = *tile * groups_per_tile; group < end; ++group, ++slot_count) {
      float* const slot = slots + (slot_count * slot_size<uses_quads>);
      groups[slot_count] = static_cast<std::int32_t>(group);
      const FloatPair min_scores =
          uses_quads ? scorer.score_quads(group, positions, slot) : scorer.score_group(group, slot);
      store_pair(min_scores, slot + (slot_height<uses_quads> * lanes));
      lowest = min_pair(lowest, min_scores);
    }
  }
  scan.slot_count = slot_count;
  SOMITE_UNROLL for (Index i = 0; i < (uses_quads ? 2 * quad_size : 0); ++i) {
    positions[i / 2][i % 2].store_unaligned(scan.positions + (i * width));
  }
  return lowest;
}

/// Visits tiles for one query block. With `updates_limit`, the limit follows the lowest scores.
template <bool updates_limit, bool uses_quads>
class TileScanner {
 public:
  SOMITE_INLINE TileScanner(const QuantizedCodebookView& codebook, ScanState& scan)
      : codebook_(codebook),
        scan_(scan),
        bounds_{RowBounds(codebook, scan.queries), RowBounds(codebook, scan.queries + width)},
        group_count_(count_groups(codebook.units)),
        limit_(load_pair(scan.limit)) {}

  SOMITE_INLINE void scan() {
    Index count = 0;
    if (!scan_.center_scores) {
      for (; count * codebook_.groups_per_tile < group_count_; ++count)
        scan_.tiles[count] = static_cast<std::int32_t>(count);
      return visit_tiles(count);
    }
    std::memset(scan_.visited, 0, sizeof(*scan_.visited) * count_groups(codebook_.centers));
    for_each_nearest_tile([&](std::int32_t tile, const auto&) {
      scan_.tiles[count++] = tile;
      scan_.visited[tile / group_size] |= 1U << (tile % group_size);
      score_centers(tile / group_size);
    });
    visit_tiles(count);
    visit_remaining_tiles();
  }

  /// A point within the limit is within `max_distance` of the row. By the triangle inequality it is
  /// within that plus the row's distance of the row's nearest center, which `tile_distances` tests;
  /// and its own tile's center is within `max_distance` plus the tile's radius of the row.
  SOMITE_INLINE void visit_remaining_tiles() {
    const FloatPair max_distance{bounds_[0].get_max_distance(limit_[0]),
                                 bounds_[1].get_max_distance(limit_[1])};
    const FloatPair offset{bounds_[0].get_score_offset(), bounds_[1].get_score_offset()};
    const float* const scores = scan_.center_scores;
    const Index center_group_count = count_groups(codebook_.centers);
    std::array<const float*, lanes> tile_distances;
    std::array<float, lanes> max_tile_distances;
    Index nearest_count = 0;
    for_each_nearest_tile([&](std::int32_t tile, const auto& is_nearest) {
      Floats distance(0.0F);
      SOMITE_UNROLL for (Index h = 0; h < 2; ++h) {
        const Floats to_center = bounds_[h].get_max_distance(load_pair(scores + (tile * lanes))[h]);
        distance = xsimd::max(distance,
                              (to_center + max_distance[h]) & xsimd::bitwise_cast(is_nearest[h]));
      }
      tile_distances[nearest_count] =
          codebook_.tile_distances + (tile * center_group_count * group_size);
      max_tile_distances[nearest_count++] = xsimd::reduce_max(distance * distance);
    });
    const float* const radii = codebook_.tile_radii;
    std::int32_t* const tiles = scan_.tiles;
    Index count = 0;
    for (Index group = 0; group < center_group_count; ++group) {
      std::uint64_t bits = 0;
      for (Index j = 0; j < nearest_count; ++j) {
        SOMITE_UNROLL for (Index i = 0; i < group_size; i += width) bits |=
            (load(tile_distances[j] + (group * group_size) + i) <= max_tile_distances[j]).mask()
            << i;
      }
      bits &= ~std::uint64_t{scan_.visited[group]};
      if (bits == 0) continue;
      score_centers(group);
      std::uint32_t visited = 0;
      for (; bits != 0; bits &= bits - 1) {
        const Index tile = (group * group_size) + SOMITE_COUNT_TRAILING_ZEROS(bits);
        const FloatPair limit{get_center_limit(max_distance[0], radii[tile], offset[0]),
                              get_center_limit(max_distance[1], radii[tile], offset[1])};
        tiles[count] = static_cast<std::int32_t>(tile);
        const bool is_needed = any_within(load_pair(scores + (tile * lanes)), limit);
        count += static_cast<Index>(is_needed);
        visited |= static_cast<std::uint32_t>(is_needed) << (tile & (group_size - 1));
      }
      scan_.visited[group] |= visited;
    }
    if (count > 0) visit_tiles(count);
  }

 private:
  /// Calls `visit(tile, lanes whose nearest it is)` for each distinct tile.
  template <class Visit>
  SOMITE_INLINE void for_each_nearest_tile(const Visit& visit) const {
    const std::int32_t* const tiles = scan_.nearest_tiles;
    for (Index lane = 0; lane < lanes;) {
      const std::array is_nearest{
          xsimd::batch_bool_cast<float>(load(tiles) == tiles[lane]),
          xsimd::batch_bool_cast<float>(load(tiles + width) == tiles[lane])};
      visit(tiles[lane], is_nearest);
      const std::uint64_t bits = is_nearest[0].mask() | (is_nearest[1].mask() << width);
      lane += SOMITE_COUNT_TRAILING_ZEROS(~(bits >> lane));
    }
  }

  SOMITE_INLINE void score_centers(Index group) {
    if ((scan_.visited[group] & has_scores_bit) == 0) score_center_group(codebook_, scan_, group);
  }

  /// Scores the first `count` of the listed tiles.
  SOMITE_NOINLINE void visit_tiles(Index count) {
    const Index first_slot = scan_.slot_count;
    const FloatPair lowest = dispatch_scorer<uses_quads ? max_fixed_pair_count : 0>(
        codebook_, codebook_.units, scan_.queries, [&](const auto& scorer) SOMITE_INLINE_LAMBDA {
          return append_slots<uses_quads>(codebook_, scorer, scan_, count);
        });
    scan_.scored_group_count += scan_.slot_count - first_slot;
    if constexpr (updates_limit) {
      if (scan_.k == 1) store_pair(lowest, scan_.top_scores);
      for (Index i = first_slot; !uses_quads && scan_.k > 1 && i < scan_.slot_count; ++i)
        merge_top_scores(scan_.slots + (i * slot_size<false>));
      const FloatPair last = load_pair(scan_.top_scores + ((scan_.k - 1) * lanes));
      limit_ = {bounds_[0].get_limit_from_score(last[0]), bounds_[1].get_limit_from_score(last[1])};
      store_pair(limit_, scan_.limit);
    }
  }

  /// Merges a group's scores into the sorted `top_scores`.
  SOMITE_INLINE void merge_top_scores(const float* slot) {
    const FloatPair min_scores = load_pair(slot + (group_size * lanes));
    const Index k = scan_.k;
    float* const top_scores = scan_.top_scores;
    const auto insert = [&](FloatPair score) {
      for (Index index = 0; index < k; ++index) {
        const FloatPair current = load_pair(top_scores + (index * lanes));
        store_pair({xsimd::min(current[0], score[0]), xsimd::min(current[1], score[1])},
                   top_scores + (index * lanes));
        score = {xsimd::max(current[0], score[0]), xsimd::max(current[1], score[1])};
      }
    };
    if (any_within(min_scores, load_pair(top_scores + ((k - 1) * lanes)))) {
      for (Index i = 0; i < group_size; ++i) insert(load_pair(slot + (i * lanes)));
    }
  }

  const QuantizedCodebookView& codebook_;
  ScanState& scan_;
  std::array<RowBounds, 2> bounds_;
  Index group_count_;
  FloatPair limit_;
};

void scan_tiles(const QuantizedCodebookView& codebook, ScanState& state) {
  const FloatPair unbounded{Floats(0x1p120F), Floats(0x1p120F)};
  for (Index index = 0; index < state.k; ++index)
    store_pair(unbounded, state.top_scores + (index * lanes));
  store_pair(unbounded, state.limit);
  state.slot_count = 0;
  if (!state.uses_quads) return TileScanner<true, false>(codebook, state).scan();
  for (Index i = 0; i < quad_size * lanes; i += width)
    Ints(lowest_integer).store_unaligned(state.positions + i);
  TileScanner<true, true>(codebook, state).scan();
}

void extend_scan(const QuantizedCodebookView& codebook, ScanState& state) {
  if (state.center_scores) TileScanner<false, false>(codebook, state).visit_remaining_tiles();
}

void install_quantized_kernels(Kernels& table) {
  table.compute_squared_norms = compute_squared_norms;
  table.quantize_query_block = quantize_query_block;
  table.quantize_row = quantize_row;
  table.unpack_query_block = unpack_query_block;
  table.gather_query_block = gather_query_block;
  table.find_nearest_tiles = find_nearest_tiles;
  table.bound_tile_distances = bound_tile_distances;
  table.scan_tiles = scan_tiles;
  table.extend_scan = extend_scan;
  table.count_candidates = count_candidates;
  table.list_candidates = list_candidates;
  table.score_row = score_row;
  table.select_row_tiles = select_row_tiles;
  table.get_limit_from_score = get_limit_from_score;
  table.get_limit_from_distance = get_limit_from_distance;
  table.compute_limits = compute_limits;
}

}  // namespace
}  // namespace somite::detail
