// The rows of a box tree's search: their quantization, and their distribution to a node's children.
#pragma once

#include "kernels/node_scan.hpp"

namespace somite::detail {
namespace {

SOMITE_INLINE Index count_bits(std::uint64_t bits) {
#if XSIMD_WITH_AVX2
  return static_cast<Index>(_mm_popcnt_u64(bits));
#else
  Index count = 0;
  for (; bits != 0; bits &= bits - 1) ++count;
  return count;
#endif
}

Index quantize_node_row(const NodeQuantization& quantization, const float* values, float* out) {
  const auto [reduction, columns, factor] = quantization;
  constexpr Index chunk_column_count = 2 * node_chunk_size;
  const Index word_count = (columns + 1) / 2;
  // Cancels a missing value's term, modulo 2^32.
  const std::uint32_t missing_offset =
      reduction == Reduction::squared_l2 ? 3U << 30U : (reduction == Reduction::l1 ? 32768 : 0);
  Floats squares(0.0F), largest(0.0F);
  Index missing_count = 0;
  // The last chunk is first, since its final vector overlaps the offsets.
  for (Index first = (columns - 1) / chunk_column_count * chunk_column_count; first >= 0;
       first -= chunk_column_count) {
    Index chunk_missing_count = 0;
    for (Index c = first; c < min_index(columns, first + chunk_column_count); c += width) {
      const auto is_column = load(get_padding(min_index(columns - c, width))) == 0.0F;
      const Floats value = xsimd::select(is_column, load(values + c) * factor, Floats(0.0F));
      const auto is_missing = xsimd::isnan(value);
      chunk_missing_count += count_bits(is_missing.mask());
      const Floats magnitude = max_skipping_nan(xsimd::abs(value), 0.0F);
      squares = xsimd::fma(magnitude, magnitude, squares);
      largest = xsimd::max(largest, magnitude);
      const Ints rounded =
          xsimd::select(xsimd::batch_bool_cast<std::int32_t>(is_missing), Ints(-32768),
                        xsimd::nearbyint_as_int(value) + NodeQuantization::origin);
      // Compilers turn this loop into one narrowing store.
      alignas(64) std::array<std::int32_t, width> words;
      std::array<std::int16_t, width> halves;
      rounded.store_aligned(words.data());
      for (Index i = 0; i < width; ++i) halves[i] = static_cast<std::int16_t>(words[i]);
      std::memcpy(out + (c / 2), halves.data(), sizeof(halves));
    }
    const std::uint32_t offset = static_cast<std::uint32_t>(chunk_missing_count) * missing_offset;
    std::memcpy(out + word_count + (first / chunk_column_count), &offset, sizeof(offset));
    missing_count += chunk_missing_count;
  }
  constexpr float max_square = NodeQuantization::max_row_norm * NodeQuantization::max_row_norm;
  const bool is_in_range =
      xsimd::all(largest <= NodeQuantization::max_row_value) &&
      (reduction != Reduction::squared_l2 || xsimd::reduce_add(squares) <= max_square);
  return is_in_range ? columns - missing_count : -1;
}

std::uint32_t mark_children(const NodeScan& arguments, Index hit_count, bool marks_nearest) {
  const NodeScan scan = arguments;
  std::uint64_t any_mask = 0;
  for (Index hit = 0; hit < hit_count; ++hit) {
    const float* const scores = scan.hit_scores + (hit * group_size);
    const float limit = marks_nearest ? find_min_score(scores) : scan.limits[scan.hit_rows[hit]];
    std::uint64_t mask = 0;
    SOMITE_UNROLL for (Index i = 0; i < group_size; i += width) {
      mask |= (load(scores + i) <= limit).mask() << i;
    }
    if (marks_nearest) mask &= 0 - mask;
    scan.hit_masks[hit] = static_cast<std::int32_t>(mask);
    any_mask |= mask;
  }
  Ints(0).store_unaligned(scan.hit_masks + hit_count);
  return static_cast<std::uint32_t>(any_mask);
}

Index list_child_rows(const NodeScan& arguments, Index hit_count, Index child, std::int32_t* out) {
  const NodeScan scan = arguments;
  const Ints child_bit(1 << child);
  Index count = 0;
  for (Index first = 0; first < hit_count; first += 64) {
    std::uint64_t hits = 0;
    for (Index i = 0; i < min_index(64, hit_count - first); i += width)
      hits |= ((load(scan.hit_masks + first + i) & child_bit) == child_bit).mask() << i;
    for (; hits != 0; hits &= hits - 1) {
      const Index hit = first + SOMITE_COUNT_TRAILING_ZEROS(hits);
      const std::int32_t row = out[count] = scan.hit_rows[hit];
      float& score = scan.hit_scores[(hit * group_size) + child];
      // An earlier child may have lowered the limit.
      count += static_cast<Index>(score <= scan.limits[row]);
      score = infinity<float>;
    }
  }
  return count;
}

constexpr NodeKernels node_kernels{.scan_floats = scan_node<FloatTerms, true>,
                                   .scan_quantized = scan_node<QuantizedTerms, false>,
                                   .quantize_row = quantize_node_row,
                                   .mark_children = mark_children,
                                   .list_child_rows = list_child_rows};

}  // namespace
}  // namespace somite::detail
