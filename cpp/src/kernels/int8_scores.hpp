// The steps of the 8-bit filter before and after the product. search/filters/int8_filter.cpp proves
// its bound.
#pragma once

#include "kernels/simd.hpp"

namespace somite::detail {
namespace {

SOMITE_INLINE void store_bytes(const Ints& values, std::int8_t* out) {
#if XSIMD_WITH_AVX512F
  _mm_storeu_si128(reinterpret_cast<__m128i*>(out), _mm512_cvtepi32_epi8(values));
#else
  alignas(64) std::array<std::int32_t, width> parts;
  values.store_aligned(parts.data());
  for (Index i = 0; i < width; ++i) out[i] = static_cast<std::int8_t>(parts[i]);
#endif
}

/// Calls `body(c, part)` for each vector. The parts alternate, which halves a reduction's latency.
template <class Body>
SOMITE_INLINE void for_each_vector(Index depth, const Body& body) {
  Index c = 0;
  for (; c + (2 * width) <= depth; c += 2 * width) {
    body(c, 0);
    body(c + width, 1);
  }
  if (c < depth) body(c, 0);
}

Int8Quantization quantize_int8(const float* values, Index depth, std::int8_t* out) {
  // A lower bound on the step, so that underflow is negligible.
  std::array magnitudes{Floats(0.5F), Floats(0.5F)};
  for_each_vector(depth, [&](Index c, Index part) SOMITE_INLINE_LAMBDA {
    magnitudes[part] = xsimd::max(magnitudes[part], xsimd::abs(load(values + c)));
  });
  const float step = xsimd::reduce_max(xsimd::max(magnitudes[0], magnitudes[1])) * (1 / 127.4F);
  const Floats inverse_step(1 / step);
  std::array squared_errors{Floats(0.0F), Floats(0.0F)};
  Ints sum(0);
  for_each_vector(depth, [&](Index c, Index part) SOMITE_INLINE_LAMBDA {
    const Floats value = load(values + c) * inverse_step;
    const Ints rounded = xsimd::nearbyint_as_int(value);
    const Floats error = value - xsimd::to_float(rounded);
    squared_errors[part] = xsimd::fma(error, error, squared_errors[part]);
    sum += rounded;
    store_bytes(rounded, out + c);
  });
  return {step, xsimd::reduce_add(squared_errors[0] + squared_errors[1]), xsimd::reduce_add(sum)};
}

SOMITE_INLINE Floats compute_int8_scores(const Int8Scores& row, Index first) {
  const Floats product = xsimd::to_float(load(row.products + first) - row.offset);
  return xsimd::fnma(xsimd::fma(product, Floats(row.factor), Floats(row.margin)),
                     load(row.steps + first), load(row.norms + first));
}

/// Stores no scores, since a store costs more than computing the few selected ones again.
float bound_int8_scores(const Int8Scores& arguments, Index k) {
  const Int8Scores row = arguments;
  const Floats double_margin(2 * row.margin);
  alignas(64) std::array<float, group_size> bounds;
  Floats lowest_bound(infinity<float>);
  for (Index position = 0; position < group_size; position += width) {
    Floats min_bound(infinity<float>);
    for (Index chunk = 0; chunk < row.chunk_count; ++chunk) {
      Floats chunk_score(0.0F), chunk_bound(0.0F);
      SOMITE_UNROLL for (Index i = 0; i < int8_chunk_size; i += group_size) {
        const Index first = (chunk * int8_chunk_size) + i + position;
        const Floats score = compute_int8_scores(row, first);
        const Floats bound = xsimd::fma(load(row.steps + first), double_margin, score);
        chunk_score = i == 0 ? score : xsimd::min(chunk_score, score);
        chunk_bound = i == 0 ? bound : xsimd::min(chunk_bound, bound);
      }
      chunk_score.store_unaligned(row.minima + (chunk * group_size) + position);
      min_bound = xsimd::min(min_bound, chunk_bound);
    }
    min_bound.store_aligned(&bounds[position]);
    lowest_bound = xsimd::min(lowest_bound, min_bound);
  }
  if (k == 1) return xsimd::reduce_min(lowest_bound);
  // The positions have different units, so the `k`-th lowest of their bounds is valid.
  float result = infinity<float>;
  for (Index i = 0; i < group_size; ++i) {
    Index rank = 0;
    for (Index j = 0; j < group_size; ++j) rank += static_cast<Index>(bounds[j] <= bounds[i]);
    result = rank >= k && bounds[i] < result ? bounds[i] : result;
  }
  return result;
}

Index select_int8_candidates(const Int8Scores& arguments, float limit, float* scores,
                             std::int32_t* out) {
  const Int8Scores row = arguments;
  Index count = 0;
  for (Index start = 0; start < row.chunk_count; start += 64) {
    std::uint64_t chunks = 0;
    for (Index chunk = min_index(start + 64, row.chunk_count) - 1; chunk >= start; --chunk) {
      Floats lowest = load(row.minima + (chunk * group_size));
      for (Index i = width; i < group_size; i += width)
        lowest = xsimd::min(lowest, load(row.minima + (chunk * group_size) + i));
      chunks = (2 * chunks) + static_cast<std::uint64_t>(xsimd::any(lowest <= limit));
    }
    for (; chunks != 0; chunks &= chunks - 1) {
      const Index first = (start + SOMITE_COUNT_TRAILING_ZEROS(chunks)) * int8_chunk_size;
      std::uint64_t units = 0;
      SOMITE_UNROLL for (Index i = 0; i < int8_chunk_size; i += width) {
        const Floats score = compute_int8_scores(row, first + i);
        score.store_unaligned(scores + first + i);
        units |= (score <= limit).mask() << i;
      }
      for (; units != 0; units &= units - 1)
        out[count++] = static_cast<std::int32_t>(first + SOMITE_COUNT_TRAILING_ZEROS(units));
    }
  }
  return count;
}

}  // namespace
}  // namespace somite::detail
