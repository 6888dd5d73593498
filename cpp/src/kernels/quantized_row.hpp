// Scoring of quantized points for a single row, with one point in each lane.
#pragma once

#include "kernels/quantized_bounds.hpp"
#include "kernels/select.hpp"

namespace somite::detail {
namespace {

/// Scores `size` groups at a time, then fewer.
/// With a lower `min_size`, the last group is repeated to fill a step.
template <Index size, Index min_size = size>
SOMITE_INLINE Floats score_row_groups(Index pair_count, const PackedPoints& points,
                                      const std::int32_t* groups, Index first, Index end,
                                      const std::int32_t* queries, float* scores) {
  constexpr Index per_group = group_size / width;
  const Floats factor =
      xsimd::bitwise_cast<float>(Ints(queries[(pair_count + step_word) * lanes])) * -2.0F;
  Floats lowest(infinity<float>);
  for (; first + min_size <= end; first += size) {
    const auto get_position = [&](Index i) {
      return i < min_size ? first + i : min_index(first + i, end - 1);
    };
    const auto get_group = [&](Index i) -> Index {
      return groups ? groups[get_position(i)] : get_position(i);
    };
    std::array<const std::int32_t*, size> pairs;
    SOMITE_UNROLL for (Index i = 0; i < size; ++i) pairs[i] =
        points.pairs + (get_group(i) * pair_count * group_size);
    std::array<Ints, size * per_group> dots;
    SOMITE_UNROLL for (Ints& dot : dots) dot = Ints(0);
    for (Index offset = 0; offset < pair_count * group_size; offset += group_size) {
      const Ints row(queries[offset / group_size * lanes]);
      SOMITE_UNROLL for (Index v = 0; v < size * per_group; ++v) {
        dots[v] = add_pair_products(
            dots[v], load(pairs[v / per_group] + offset + (v % per_group * width)), row);
      }
    }
    Floats step_lowest(infinity<float>);
    SOMITE_UNROLL for (Index v = 0; v < size * per_group; ++v) {
      const Index offset = v % per_group * width;
      const Floats score =
          xsimd::fma(xsimd::to_float(dots[v]), factor,
                     load(points.norms + (get_group(v / per_group) * group_size) + offset));
      score.store_unaligned(scores + (get_position(v / per_group) * group_size) + offset);
      step_lowest = v == 0 ? score : xsimd::min(step_lowest, score);
    }
    lowest = xsimd::min(lowest, step_lowest);
  }
  // One long step has less latency than two shorter ones.
  constexpr Index next_size = min_size == 8 ? 8 : size / 2;
  constexpr Index next_min_size = min_size == 8 ? 5 : next_size;
  if constexpr (size > 1)
    return xsimd::min(lowest, score_row_groups<next_size, next_min_size>(
                                  pair_count, points, groups, first, end, queries, scores));
  return lowest;
}

float score_row(const QuantizedCodebookView& codebook, const PackedPoints& points,
                const std::int32_t* groups, Index count, const std::int32_t* queries,
                float* scores) {
  const Index pair_count = codebook.pair_count;
  const PackedPoints copy = points;  // A store of scores could alias `points`.
  // The second call compiles to addresses with constant strides.
  return xsimd::reduce_min(
      groups ? score_row_groups<width / 2>(pair_count, copy, groups, 0, count, queries, scores)
             : score_row_groups<width / 2>(pair_count, copy, nullptr, 0, count, queries, scores));
}

Index select_row_tiles(const QuantizedCodebookView& codebook, const std::int32_t* queries,
                       float* center_scores, float limit, std::int32_t* out) {
  const RowBounds bounds(codebook, queries);
  const Floats max_distance(bounds.get_max_distance(Floats(limit)).first());
  const Floats offset(bounds.get_score_offset().first());
  for (Index i = 0; i < codebook.centers.count; i += width) {
    const Floats center_limit =
        get_center_limit(max_distance, load(codebook.tile_radii + i), offset);
    (load(center_scores + i) - center_limit).store_unaligned(center_scores + i);
  }
  return select_candidates(center_scores, codebook.centers.count, 0, out);
}

}  // namespace
}  // namespace somite::detail
