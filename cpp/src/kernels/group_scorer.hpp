// Scores a group of quantized points for a query block, which has one row in each lane.
//
// A search for one winner does not store the scores. A group is a square, and the search keeps the
// lowest score of each quad of consecutive points, and the lowest at each position in any quad. If
// only one quad and one position are within the limit, the point where they cross is the only
// candidate.
//
// Those minima are taken in integers, as maxima of X.W / step - |W|^2 / (2 step). The step is then
// a power of two, and the shift that divides by it adds less than 2 step to a score's error. That
// is less than the rounding of the product, 2u R |X|, which it replaces, if the step is above 1;
// and otherwise at most 1, which is within the margins of `RowBounds`, since R exceeds 2^14.
#pragma once

#include "base/compiler.hpp"
#include "kernels/quantized_bounds.hpp"

namespace somite::detail {
namespace {

using FloatPair = std::array<Floats, 2>;
using IntPair = std::array<Ints, 2>;

SOMITE_INLINE FloatPair load_pair(const float* values) {
  return {load(values), load(values + width)};
}

SOMITE_INLINE void store_pair(const FloatPair& pair, float* out) {
  pair[0].store_unaligned(out);
  pair[1].store_unaligned(out + width);
}

SOMITE_INLINE FloatPair min_pair(const FloatPair& a, const FloatPair& b) {
  return {xsimd::min(a[0], b[0]), xsimd::min(a[1], b[1])};
}

SOMITE_INLINE bool any_within(const FloatPair& values, const FloatPair& limit) {
  return xsimd::any((values[0] <= limit[0]) | (values[1] <= limit[1]));
}

constexpr Index count_groups(const PackedPoints& points) {
  return (points.count + group_size - 1) / group_size;
}

/// Per position in a quad, the highest integer so far.
using QuadPositions = std::array<IntPair, quad_size>;
constexpr std::int32_t lowest_integer = std::numeric_limits<std::int32_t>::min();

/// It holds copies, since a store of scores could alias anything. If `fixed_pair_count` is not 0,
/// the rows stay in registers and the products are unrolled.
template <Index fixed_pair_count = 0>
class GroupScorer {
 public:
  SOMITE_INLINE GroupScorer(const QuantizedCodebookView& codebook, const PackedPoints& points,
                            const std::int32_t* queries)
      : points_(points), queries_(queries), pair_count_(codebook.pair_count) {
    SOMITE_UNROLL for (Index i = 0; i < 2 * fixed_pair_count; ++i) rows_[i] =
        load(queries + (i * width));
    SOMITE_UNROLL for (Index h = 0; h < 2; ++h) {
      const Floats step = load_word(codebook, queries + (h * width), step_word);
      factors_[h] = step * -2.0F;
      shifts_[h] = xsimd::min((xsimd::bitwise_cast<std::int32_t>(step) >> 23) - 127, Ints(31));
    }
  }

  /// Returns each lane's minimum of `visit(point in group, half, score)`.
  template <class Visit>
  SOMITE_INLINE FloatPair reduce_group(Index group, const Visit& visit) const {
    const float* const norms = points_.norms + (group * group_size);
    FloatPair lowest{Floats(infinity<float>), Floats(infinity<float>)};
    multiply_group<false>(group, [&](Index first, Index h, const Dots& dots) SOMITE_INLINE_LAMBDA {
      std::array<Floats, height> scores;
      SOMITE_UNROLL for (Index i = 0; i < height; ++i) {
        scores[i] =
            visit(first + i, h,
                  xsimd::fma(xsimd::to_float(dots[i]), factors_[h], Floats(norms[first + i])));
      }
      // A tree has less latency than a chain.
      SOMITE_UNROLL for (Index i = 0; i + 1 < height; ++i) {
        scores[i] = xsimd::min(scores[2 * i % height], scores[((2 * i) + 1) % height]);
      }
      lowest[h] = xsimd::min(lowest[h], scores[height - 2]);
    });
    return lowest;
  }

  /// Writes a group's scores as `[point][lane]`, and returns each lane's minimum.
  SOMITE_INLINE FloatPair score_group(Index group, float* out) const {
    for (Index i = count_points(group) * lanes; i < group_size * lanes; i += width)
      Floats(infinity<float>).store_unaligned(out + i);
    return reduce_group(group, [&](Index point, Index h, const Floats& score) SOMITE_INLINE_LAMBDA {
      score.store_unaligned(out + (point * lanes) + (h * width));
      return score;
    });
  }

  /// Writes the bits of each quad's integer as `[quad][lane]`, and returns each lane's lowest
  /// score.
  SOMITE_INLINE FloatPair score_quads(Index group, QuadPositions& positions, float* out) const {
    IntPair best{Ints(lowest_integer), Ints(lowest_integer)};
    for (Index i = count_points(group) / quad_size * lanes; i < quad_size * lanes; i += width)
      xsimd::bitwise_cast<float>(best[0]).store_unaligned(out + i);
    multiply_group<true>(group, [&](Index first, Index h, const Dots& dots) SOMITE_INLINE_LAMBDA {
      SOMITE_UNROLL for (Index q = 0; q < height; q += quad_size) {
        const Ints quad =
            xsimd::max(xsimd::max(dots[q], dots[q + 1]), xsimd::max(dots[q + 2], dots[q + 3]));
        xsimd::bitwise_cast<float>(quad).store_unaligned(out + ((first + q) * (lanes / quad_size)) +
                                                         (h * width));
        best[h] = xsimd::max(best[h], quad);
        SOMITE_UNROLL for (Index i = 0; i < quad_size; ++i) positions[i][h] =
            xsimd::max(positions[i][h], dots[q + i]);
      }
    });
    return {xsimd::to_float(best[0]) * factors_[0], xsimd::to_float(best[1]) * factors_[1]};
  }

 private:
  static constexpr Index height = register_count == 32 && fixed_pair_count == 0 ? 8 : 4;
  using Dots = std::array<Ints, height>;

  [[nodiscard]] SOMITE_INLINE Index count_points(Index group) const {
    return min_index(group_size, points_.count - (group * group_size));
  }

  /// Calls `consume(first point in group, half, dots)` for `height` points at a time.
  template <bool adds_offsets, class Consume>
  SOMITE_INLINE void multiply_group(Index group, const Consume& consume) const {
    const Index pair_count = fixed_pair_count > 0 ? fixed_pair_count : pair_count_;
    const Index count = count_points(group);
    Index first = 0;
    do {
      const std::int32_t* const points = points_.pairs + (group * pair_count * group_size) + first;
      Dots low, high;
      SOMITE_UNROLL for (Index i = 0; i < height; ++i) {
        if constexpr (adds_offsets) {
          const Ints offset(points_.offsets[(group * group_size) + first + i]);
          low[i] = add_pair_products(offset >> shifts_[0], get_rows(0), Ints(points[i]));
          high[i] = add_pair_products(offset >> shifts_[1], get_rows(1), Ints(points[i]));
        } else {
          low[i] = multiply_pairs(get_rows(0), Ints(points[i]));
          high[i] = multiply_pairs(get_rows(1), Ints(points[i]));
        }
      }
      if constexpr (fixed_pair_count > 0) {
        SOMITE_UNROLL for (Index pair = 1; pair < fixed_pair_count; ++pair)
            add_products(pair, points, low, high);
      } else {
        SOMITE_UNROLL_BY(4)
        for (Index pair = 1; pair < pair_count; ++pair) add_products(pair, points, low, high);
      }
      consume(first, 0, low);
      consume(first, 1, high);
      first += height;
    } while (first < count);
  }

  SOMITE_INLINE void add_products(Index pair, const std::int32_t* points, Dots& low,
                                  Dots& high) const {
    SOMITE_UNROLL for (Index i = 0; i < height; ++i) {
      const Ints point(points[(pair * group_size) + i]);
      low[i] = add_pair_products(low[i], get_rows(2 * pair), point);
      high[i] = add_pair_products(high[i], get_rows((2 * pair) + 1), point);
    }
  }

  [[nodiscard]] SOMITE_INLINE Ints get_rows(Index vector) const {
    if constexpr (fixed_pair_count > 0) return rows_[vector];
    return load(queries_ + (vector * width));
  }

  std::array<Ints, 2 * fixed_pair_count> rows_;
  FloatPair factors_;
  IntPair shifts_;
  PackedPoints points_;
  const std::int32_t* queries_;
  Index pair_count_;
};

/// Other instruction sets have too few registers, or have not been measured.
constexpr Index max_fixed_pair_count = XSIMD_WITH_AVX512F ? 8 : 0;

/// Calls `body(scorer)` with the fastest scorer.
template <Index pair_count = max_fixed_pair_count, class Body>
SOMITE_INLINE auto dispatch_scorer(const QuantizedCodebookView& codebook,
                                   const PackedPoints& points, const std::int32_t* queries,
                                   const Body& body) {
  if constexpr (pair_count > 0) {
    if (codebook.pair_count != pair_count)
      return dispatch_scorer<pair_count - 1>(codebook, points, queries, body);
  }
  return body(GroupScorer<pair_count>(codebook, points, queries));
}

}  // namespace
}  // namespace somite::detail
