// Finds each row's candidates in the slots that the scan of a query block has filled.
#pragma once

#include <cstring>

#include "kernels/group_scorer.hpp"
#include "kernels/quantized_row.hpp"

namespace somite::detail {
namespace {

/// The number of values per lane in a slot, before their minimum.
template <bool uses_quads>
constexpr Index slot_height = uses_quads ? quad_size : group_size;
template <bool uses_quads>
constexpr Index slot_size = (slot_height<uses_quads> + 1) * lanes;

/// `[active slot][lane]` has a bit for each point, or first point of a quad, within the limit.
SOMITE_INLINE float* get_candidate_masks(const ScanState& state) {
  return state.slots + (state.slot_count * (state.uses_quads ? slot_size<true> : slot_size<false>));
}

/// Returns a bit, `spacing` apart, for each of `height` tests, and adds their number to `count`.
template <Index height, Index spacing, class IsWithin>
SOMITE_INLINE Ints collect_bits(Ints& count, const IsWithin& is_within) {
  Ints bits(0);
  SOMITE_UNROLL for (Index i = 0; i < height; ++i) {
    const Ints::batch_bool_type mask = is_within(i);
    const Ints bit(1 << (i * spacing));
    count = xsimd::incr_if(count, mask);
#if XSIMD_WITH_AVX512F
    bits = xsimd::select(mask, bits | bit, bits);
#else
    bits |= bit & xsimd::bitwise_cast(mask);
#endif
  }
  return bits;
}

SOMITE_INLINE Ints get_highest_bit(const Ints& bits) {
  return (xsimd::bitwise_cast<std::int32_t>(xsimd::to_float(bits)) >> 23) - 127;
}

template <bool uses_quads>
void count_candidates_as(const QuantizedCodebookView& codebook, ScanState& state,
                         const float* limits) {
  constexpr Index height = slot_height<uses_quads>;
  const FloatPair limit = load_pair(limits);
  const float* const slots = state.slots;
  std::int32_t* const active_slots = state.active_slots;
  Index active_count = 0;
  for (Index slot = 0, end = state.slot_count; slot < end; ++slot) {
    active_slots[active_count] = static_cast<std::int32_t>(slot);
    active_count += static_cast<Index>(
        any_within(load_pair(slots + ((slot + 1) * slot_size<uses_quads>)-lanes), limit));
  }
  state.active_slot_count = active_count;
  IntPair min_integers, counts{Ints(0), Ints(0)}, indices = counts;
  SOMITE_UNROLL for (Index h = 0; h < 2; ++h) {
    const Floats step = load_word(codebook, state.queries + (h * width), step_word);
    min_integers[h] = xsimd::to_int(xsimd::max(limit[h] * (-0.5F / step), Floats(-0x1p31F)));
  }
  float* const masks = get_candidate_masks(state);
  for (Index i = 0; i < active_count; ++i) {
    const float* const scores = slots + (active_slots[i] * slot_size<uses_quads>);
    const Ints first(state.slot_groups[active_slots[i]] * static_cast<std::int32_t>(group_size));
    SOMITE_UNROLL for (Index h = 0; h < 2; ++h) {
      const Ints bits =
          collect_bits<height, group_size / height>(counts[h], [&](Index j) SOMITE_INLINE_LAMBDA {
            const Floats value = load(scores + (j * lanes) + (h * width));
            return uses_quads ? xsimd::bitwise_cast<std::int32_t>(value) >= min_integers[h]
                              : xsimd::batch_bool_cast<std::int32_t>(value <= limit[h]);
          });
      xsimd::bitwise_cast<float>(bits).store_unaligned(masks + (i * lanes) + (h * width));
      indices[h] = xsimd::select(bits > 0, first + get_highest_bit(bits), indices[h]);
    }
  }
  state.ambiguous_lanes = 0;
  SOMITE_UNROLL for (Index h = 0; h < 2; ++h) {
    if constexpr (uses_quads) {
      Ints position_count(0);
      const Ints bits =
          collect_bits<quad_size, 1>(position_count, [&](Index i) SOMITE_INLINE_LAMBDA {
            return load(state.positions + (i * lanes) + (h * width)) >= min_integers[h];
          });
      counts[h] *= position_count;
      // Several positions may give an index in the padding.
      indices[h] = xsimd::min(indices[h] + get_highest_bit(bits),
                              Ints(static_cast<std::int32_t>(codebook.units.count - 1)));
    }
    counts[h].store_unaligned(state.counts + (h * width));
    indices[h].store_unaligned(state.indices + (h * width));
    state.ambiguous_lanes |= (counts[h] != 1).mask() << (h * width);
  }
}

void count_candidates(const QuantizedCodebookView& codebook, ScanState& state,
                      const float* limits) {
  (state.uses_quads ? count_candidates_as<true> : count_candidates_as<false>)(codebook, state,
                                                                              limits);
}

/// With quads, the groups that have a candidate are scored again.
Index list_candidates(const QuantizedCodebookView& codebook, const ScanState& state, Index lane,
                      float limit, std::int32_t* out) {
  const float* const masks = get_candidate_masks(state) + lane;
  const auto get_mask = [masks](Index i) {
    std::uint32_t mask = 0;
    std::memcpy(&mask, masks + (i * lanes), sizeof(mask));
    return std::uint64_t{mask};
  };
  std::int32_t* const hits = state.tiles;
  Index hit_count = 0;
  for (Index i = 0, end = state.active_slot_count; i < end; ++i) {
    hits[hit_count] = static_cast<std::int32_t>(i);
    hit_count += static_cast<Index>(get_mask(i) != 0);
  }
  Index count = 0;
  for (Index i = 0; i < hit_count; ++i) {
    const std::int32_t group = state.slot_groups[state.active_slots[hits[i]]];
    std::uint64_t bits = get_mask(hits[i]);
    if (state.uses_quads) {
      alignas(64) std::array<float, group_size> scores;
      score_row_groups<1>(codebook.pair_count, codebook.units, &group, 0, 1, state.queries + lane,
                          scores.data());
      bits = 0;
      for (Index j = 0; j < group_size; j += width) bits |= (load(&scores[j]) <= limit).mask() << j;
    }
    for (; bits != 0; bits &= bits - 1)
      out[count++] =
          static_cast<std::int32_t>((group * group_size) + SOMITE_COUNT_TRAILING_ZEROS(bits));
  }
  return count;
}

}  // namespace
}  // namespace somite::detail
