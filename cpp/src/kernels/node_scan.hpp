// Distances from a list of rows to the children of one node of a box tree. Each lane has one child:
// a unit, or the bounding box of several units.
#pragma once

#include <cstring>

#include "kernels/node_arguments.hpp"
#include "kernels/simd.hpp"

namespace somite::detail {
namespace {

constexpr Index node_vector_count = group_size / width;

/// Returns the maximum, or `fallback` if `value` is NaN. This omits missing values without a mask.
SOMITE_INLINE Floats max_skipping_nan(const Floats& value, const Floats& fallback) {
#if XSIMD_WITH_AVX512F
  return _mm512_max_ps(value, fallback);
#elif XSIMD_WITH_AVX2
  return _mm256_max_ps(value, fallback);
#elif XSIMD_WITH_SSE2
  return _mm_max_ps(value, fallback);
#else
  return xsimd::select(value > fallback, value, fallback);
#endif
}

/// Returns `group_size` values, of which the first `count` are 0 and the others infinite.
SOMITE_INLINE const float* get_padding(Index count) {
  static constexpr auto values = [] {
    std::array<float, 2 * group_size> result{};
    for (Index i = group_size; i < 2 * group_size; ++i) result[i] = infinity<float>;
    return result;
  }();
  return &values[group_size - count];
}

enum class NodeKind : std::uint8_t { boxes, units, units_skipping_nan };

template <Reduction reduction, NodeKind kind>
struct FloatTerms {
  using Total = Floats;

  static SOMITE_INLINE Total get_initial_total(const float* /*offset*/) { return {0.0F}; }

  static SOMITE_INLINE Total add(const Total& total, const float* word, const float* child) {
    const Floats value(*word);
    Floats magnitude;
    if constexpr (kind == NodeKind::boxes) {
      // On Zen, subtracting in the multipliers leaves the adders to the maxima, which saves 30%.
      const Floats below = xsimd::fma(value, Floats(-1.0F), load(child));
      const Floats above = xsimd::fma(load(child + group_size), Floats(-1.0F), value);
      magnitude = max_skipping_nan(xsimd::max(below, above), Floats(0.0F));
    } else {
      magnitude = value - load(child);
      if constexpr (reduction != Reduction::squared_l2) magnitude = xsimd::abs(magnitude);
    }
    if constexpr (reduction == Reduction::l_infinity) return max_skipping_nan(magnitude, total);
    const Floats sum =
        reduction == Reduction::l1 ? total + magnitude : xsimd::fma(magnitude, magnitude, total);
    return kind == NodeKind::units_skipping_nan ? max_skipping_nan(sum, total) : sum;
  }

  static SOMITE_INLINE Total merge(const Total& a, const Total& b) {
    return reduction == Reduction::l_infinity ? xsimd::max(a, b) : a + b;
  }
  static SOMITE_INLINE Floats to_score(const Total& total, float l1_weight) {
    return reduction == Reduction::l1 ? total * l1_weight : total;
  }
};

/// Sums wrap around. The absolute value of -32768 is itself, so a maximum omits it.
template <Reduction reduction, NodeKind kind>
struct QuantizedTerms {
  using Total = Ints;
  using Shorts = Vector<std::int16_t>;

  static SOMITE_INLINE Total get_initial_total(const float* offset) {
    std::int32_t bits = 0;
    std::memcpy(&bits, offset, sizeof(bits));
    return {bits};
  }

  static SOMITE_INLINE Total add(const Total& total, const float* word, const float* child) {
    const Shorts value = as_shorts(get_initial_total(word));
    const Shorts low = as_shorts(load(child));
    Shorts difference = xsimd::ssub(value, low);
    if constexpr (kind == NodeKind::boxes) {
      const Shorts high = as_shorts(load(child + group_size));
      difference = xsimd::ssub(value, xsimd::min(xsimd::max(value, low), high));
    }
    if constexpr (reduction == Reduction::squared_l2)
      return add_pair_products(total, as_ints(difference), as_ints(difference));
    const Ints magnitude = as_ints(xsimd::abs(difference));
    return reduction == Reduction::l1 ? add_pair_products(total, magnitude, Ints(0x10001))
                                      : merge(total, magnitude);
  }

  static SOMITE_INLINE Total merge(const Total& a, const Total& b) {
    return reduction == Reduction::l_infinity ? as_ints(xsimd::max(as_shorts(a), as_shorts(b)))
                                              : a + b;
  }
  static SOMITE_INLINE Floats to_score(const Total& total, float /*l1_weight*/) {
    return xsimd::to_float(reduction == Reduction::l_infinity ? merge(total & 0xFFFF, total >> 16)
                                                              : total);
  }

 private:
  static SOMITE_INLINE Shorts as_shorts(const auto& words) {
    return xsimd::bitwise_cast<std::int16_t>(words);
  }
  static SOMITE_INLINE Ints as_ints(const Shorts& values) {
    return xsimd::bitwise_cast<std::int32_t>(values);
  }
};

/// Adds one chunk of words to the scores of a list of rows, and compacts the list to its hits.
template <template <Reduction, NodeKind> class TermsOf, Reduction reduction, NodeKind kind>
class ChunkScanner {
 public:
  SOMITE_INLINE ChunkScanner(const NodeScan& scan, Index first_word)
      : values_(scan.values + first_word),
        row_stride_(scan.row_stride),
        children_(scan.children + (first_word * word_size)),
        word_count_(min_index(node_chunk_size, scan.end_word - first_word)),
        offset_index_(scan.end_word + (first_word / node_chunk_size) - first_word),
        l1_weight_(scan.l1_weight),
        limits_(scan.limits),
        rows_(first_word == 0 ? scan.rows : scan.hit_rows),
        previous_scores_(first_word == 0 ? get_padding(scan.child_count) : scan.hit_scores),
        previous_stride_(first_word == 0 ? 0 : group_size),
        hit_rows_(scan.hit_rows),
        hit_scores_(scan.hit_scores) {}

  /// Returns the number of hits.
  SOMITE_INLINE Index scan_rows(Index count) {
    constexpr Index height = 8 / node_vector_count;
    for (; count >= height; count -= height) scan_row_group<height, 1>();
    if constexpr (height > 2) {
      for (; count >= 2; count -= 2) scan_row_group<2, height / 4>();
    }
    if (count > 0) scan_row_group<1, min_index(height, 4)>();
    return hit_count_;
  }

 private:
  using Terms = TermsOf<reduction, kind>;
  static constexpr Index word_size = kind == NodeKind::boxes ? 2 * group_size : group_size;

  /// Each of the `height` rows has `splits` partial sums.
  template <Index height, Index splits>
  SOMITE_INLINE void scan_row_group() {
    std::array<const float*, height> rows;
    std::array<std::array<typename Terms::Total, node_vector_count>, height * splits> totals;
    SOMITE_UNROLL for (Index i = 0; i < height * splits; ++i) {
      rows[i / splits] = values_ + (rows_[i / splits] * row_stride_);
      SOMITE_UNROLL for (auto& total : totals[i]) {
        total = i % splits == 0 ? Terms::get_initial_total(rows[i / splits] + offset_index_)
                                : typename Terms::Total(0);
      }
    }
    const auto add_word = [&](Index word, Index split) SOMITE_INLINE_LAMBDA {
      SOMITE_UNROLL for (Index i = 0; i < height; ++i) {
        SOMITE_UNROLL for (Index v = 0; v < node_vector_count; ++v) {
          auto& total = totals[(i * splits) + split][v];
          total = Terms::add(total, rows[i] + word, children_ + (word * word_size) + (v * width));
        }
      }
    };
    Index word = 0;
    for (; word + splits <= word_count_; word += splits) {
      SOMITE_UNROLL for (Index split = 0; split < splits; ++split) add_word(word + split, split);
    }
    for (; splits > 1 && word < word_count_; ++word) add_word(word, 0);

    SOMITE_UNROLL for (Index i = 0; i < height; ++i) {
      const std::int32_t row = *rows_++;
      Floats lowest;
      SOMITE_UNROLL for (Index v = 0; v < node_vector_count; ++v) {
        auto total = totals[i * splits][v];
        SOMITE_UNROLL for (Index split = 1; split < splits; ++split) {
          total = Terms::merge(total, totals[(i * splits) + split][v]);
        }
        const Floats score = FloatTerms<reduction, kind>::merge(
            Terms::to_score(total, l1_weight_), load(previous_scores_ + (v * width)));
        score.store_unaligned(hit_scores_ + (hit_count_ * group_size) + (v * width));
        lowest = v == 0 ? score : xsimd::min(lowest, score);
      }
      previous_scores_ += previous_stride_;
      hit_rows_[hit_count_] = row;
      hit_count_ += static_cast<Index>(xsimd::any(lowest <= limits_[row]));
    }
  }

  // Copies, since a store of scores could alias anything.
  const float* values_;
  Index row_stride_;
  const float* children_;
  Index word_count_, offset_index_;
  float l1_weight_;
  const float* limits_;
  const std::int32_t* rows_;
  const float* previous_scores_;
  Index previous_stride_;
  std::int32_t* hit_rows_;
  float* hit_scores_;
  Index hit_count_ = 0;
};

SOMITE_INLINE float find_min_score(const float* scores) {
  Floats lowest = load(scores);
  for (Index i = width; i < group_size; i += width) lowest = xsimd::min(lowest, load(scores + i));
  return xsimd::reduce_min(lowest);
}

template <template <Reduction, NodeKind> class Terms, Reduction reduction, NodeKind kind>
SOMITE_NOINLINE Index scan_children(const NodeScan& scan) {
  Index count = scan.row_count;
  for (Index word = scan.first_word; word < scan.end_word && count > 0; word += node_chunk_size)
    count = ChunkScanner<Terms, reduction, kind>(scan, word).scan_rows(count);
  for (Index hit = 0; kind != NodeKind::boxes && hit < count; ++hit)
    scan.hit_minima[hit] = find_min_score(scan.hit_scores + (hit * group_size));
  return count;
}

template <template <Reduction, NodeKind> class Terms, bool has_nan>
Index scan_node(const NodeScan& scan) {
  return dispatch_reduction(scan.reduction, [&]<Reduction selected>() -> Index {
    if constexpr (selected == Reduction::dot) {
      return 0;
    } else {
      if (!scan.is_leaf) return scan_children<Terms, selected, NodeKind::boxes>(scan);
      if constexpr (has_nan && selected != Reduction::l_infinity) {
        if (scan.has_missing)
          return scan_children<Terms, selected, NodeKind::units_skipping_nan>(scan);
      }
      return scan_children<Terms, selected, NodeKind::units>(scan);
    }
  });
}

}  // namespace
}  // namespace somite::detail
