// Quantization of rows to 16 bits, and the bounds that a quantized score proves.
//
// Notation: a row x and a unit w have the quantized points X and W, with |x - X| <= Ex and
// |w - W| <= Ew; R bounds the norm of every unit and point; u = 2^-24.
// A unit's score is |W|^2 - 2 X.W = |X - W|^2 - |X|^2. The product is exact in integers. Three
// roundings follow (the product, |W|^2, their sum), which cost at most 2u R (R + 2|X|).
#pragma once

#include "kernels/simd.hpp"

namespace somite::detail {
namespace {

/// Covers the roundings of a few float32 operations on positive numbers.
constexpr float rounding_margin = 1 + 0x1p-19F;

SOMITE_INLINE Floats load_word(const QuantizedCodebookView& codebook, const std::int32_t* queries,
                               QueryWord word) {
  return xsimd::bitwise_cast<float>(load(queries + ((codebook.pair_count + word) * lanes)));
}

/// Four partial sums, so the rounding error is that of `dimension_count / 4 + 5` additions.
void compute_squared_norms(const float* values, Index dimension_count, float* out) {
  for (Index half = 0; half < lanes; half += width) {
    std::array<Floats, 4> totals{Floats(0.0F), Floats(0.0F), Floats(0.0F), Floats(0.0F)};
    const auto add = [&](Floats& total, Index c) {
      const Floats value = load(values + (c * lanes) + half);
      total = xsimd::fma(value, value, total);
    };
    Index c = 0;
    for (; c + 4 <= dimension_count; c += 4) {
      SOMITE_UNROLL for (Index i = 0; i < 4; ++i) add(totals[i], c + i);
    }
    for (; c < dimension_count; ++c) add(totals[0], c);
    ((totals[0] + totals[1]) + (totals[2] + totals[3])).store_unaligned(out + half);
  }
}

/// A row is divided by its own step, at least 1, so that its norm is at most `max_norm`. Then every
/// coordinate fits 16 bits and, by Cauchy-Schwarz, every partial dot product fits 31.
class Quantizer {
 public:
  SOMITE_INLINE Quantizer(const QuantizedCodebookView& codebook, const Floats& square)
      : codebook_(codebook),
        sum_error_(rounding_margin + (static_cast<float>(codebook.dimension_count) * 0x1p-24F)),
        is_in_range_(square < codebook.max_squared_row_norm),
        norm_(xsimd::sqrt(xsimd::select(is_in_range_, square, Floats(0.0F))) * sum_error_),
        step_(round_step(xsimd::max(Floats(1.0F), norm_ * (1 / codebook.max_norm)))),
        inverse_step_(1.0F / step_) {}

  /// A bit for each row that is not finite or is out of range. Such a row becomes the origin.
  [[nodiscard]] SOMITE_INLINE std::uint32_t get_out_of_range_mask() const {
    return static_cast<std::uint32_t>((!is_in_range_).mask());
  }

  /// Adds the squared rounding error to `squared_error`.
  SOMITE_INLINE Ints round(const Floats& values, Floats& squared_error) const {
    const Floats value = (values & xsimd::bitwise_cast(is_in_range_)) * inverse_step_;
    const Ints rounded = xsimd::nearbyint_as_int(value);
    const Floats error = value - xsimd::to_float(rounded);
    squared_error = xsimd::fma(error, error, squared_error);
    return rounded;
  }

  SOMITE_INLINE void store_words(const Ints& norm, const Floats& squared_error,
                                 std::int32_t* queries) const {
    const auto store = [&](QueryWord word, const Floats& value) {
      xsimd::bitwise_cast<std::int32_t>(value).store_unaligned(
          queries + ((codebook_.pair_count + word) * lanes));
    };
    store(norm_word, xsimd::to_float(norm) * step_ * step_);
    store(step_word, step_);
    // Ex: the rounding as measured, the float32 errors before it, and a margin for underflow.
    store(error_word,
          xsimd::fma(xsimd::sqrt(squared_error) * sum_error_, step_,
                     xsimd::fma(norm_, Floats(codebook_.relative_error_bound), Floats(0x1p-10F))));
  }

 private:
  /// Rounds up to a power of two if the codebook requires it.
  [[nodiscard]] SOMITE_INLINE Floats round_step(const Floats& step) const {
    const std::int32_t mantissa = codebook_.supports_quads ? 0x7FFFFF : 0;
    return xsimd::bitwise_cast<float>((xsimd::bitwise_cast<std::int32_t>(step) + mantissa) &
                                      ~mantissa);
  }

  const QuantizedCodebookView& codebook_;
  float sum_error_;
  Floats::batch_bool_type is_in_range_;
  Floats norm_, step_, inverse_step_;
};

std::uint32_t quantize_query_block(const QuantizedCodebookView& codebook, const float* values,
                                   std::int32_t* queries) {
  const Index dimension_count = codebook.dimension_count;
  alignas(64) std::array<float, lanes> squares;
  compute_squared_norms(values, dimension_count, squares.data());
  const std::array<Quantizer, 2> quantizers{Quantizer(codebook, load(squares.data())),
                                            Quantizer(codebook, load(&squares[width]))};
  for (Index half = 0; half < lanes; half += width) {
    const Quantizer quantizer = quantizers[half / width];
    Floats low_error(0.0F), high_error(0.0F);
    Ints norm(0);
    for (Index c = 0; c < dimension_count; c += 2) {
      Ints pair = quantizer.round(load(values + (c * lanes) + half), low_error) & 0xFFFF;
      if (c + 1 < dimension_count)
        pair |= quantizer.round(load(values + ((c + 1) * lanes) + half), high_error) << 16;
      pair.store_unaligned(queries + (c / 2 * lanes) + half);
      norm = add_pair_products(norm, pair, pair);
    }
    quantizer.store_words(norm, low_error + high_error, queries + half);
  }
  return quantizers[0].get_out_of_range_mask() | (quantizers[1].get_out_of_range_mask() << width);
}

/// Here the lanes contain coordinates. `values` is padded with one vector.
bool quantize_row(const QuantizedCodebookView& codebook, float* values, std::int32_t* queries) {
  const Index dimension_count = codebook.dimension_count;
  Floats(0.0F).store_unaligned(values + dimension_count);
  Floats squares(0.0F);
  for (Index c = 0; c < dimension_count; c += width)
    squares = xsimd::fma(load(values + c), load(values + c), squares);
  const Quantizer quantizer(codebook, Floats(xsimd::reduce_add(squares)));
  Floats squared_error(0.0F);
  Ints norm(0);
  for (Index c = 0; c < dimension_count; c += width) {
    const Ints rounded = quantizer.round(load(values + c), squared_error) & 0xFFFF;
    norm = add_pair_products(norm, rounded, rounded);
    alignas(64) std::array<std::uint32_t, width> parts;
    xsimd::bitwise_cast<std::uint32_t>(rounded).store_aligned(parts.data());
    for (Index i = 0; i < width && c + i < dimension_count; i += 2)
      queries[(c + i) / 2 * lanes] = static_cast<std::int32_t>(parts[i] | (parts[i + 1] << 16U));
  }
  quantizer.store_words(Ints(xsimd::reduce_add(norm)), Floats(xsimd::reduce_add(squared_error)),
                        queries);
  return quantizer.get_out_of_range_mask() == 0;
}

/// The bounds for one vector of a query block's rows.
class RowBounds {
 public:
  SOMITE_INLINE RowBounds(const QuantizedCodebookView& codebook, const std::int32_t* queries)
      : codebook_(codebook),
        squared_norm_(load_word(codebook, queries, norm_word)),
        error_(load_word(codebook, queries, error_word)),
        norm_(xsimd::sqrt(squared_norm_)),
        // Two scores' errors, and the rounding of a limit that is added to one of them.
        score_error_(codebook.radius * 0x1.6p-22F * (codebook.radius + norm_ + norm_)),
        // Covers a score's error and that of adding |X|^2 to it.
        distance_error_((norm_ + codebook.radius) * (norm_ + codebook.radius) * 0x1p-21F) {}

  /// No point with this score is further from X,
  [[nodiscard]] SOMITE_INLINE Floats get_max_distance(const Floats& score) const {
    return xsimd::sqrt(xsimd::max(score + squared_norm_ + distance_error_, Floats(0.0F))) *
           rounding_margin;
  }
  /// and `score + get_score_offset()` is at most its squared distance.
  [[nodiscard]] SOMITE_INLINE Floats get_score_offset() const {
    return squared_norm_ - distance_error_;
  }

  /// Let v be one of the k nearest units. Then |x - v| <= |x - b| for some b among the k lowest
  /// scores; let r >= |X - B| and s = r + Ex + Ew. By the triangle inequality
  ///   |x - V| <= |x - B| + 2 Ew,  so  |x - V|^2 - |x - B|^2 <= 4 Ew s.
  /// Going from x to X changes that difference by 2 (x - X).(V - B), and |V - B| is at most both
  /// 2 R and 2 s. So score(V) - score(B) <= 4 Ew s + 4 Ex min(R, s). The term in s^2 covers the
  /// rounding of the float64 distances that define "nearest".
  [[nodiscard]] SOMITE_INLINE Floats get_limit_from_score(const Floats& score) const {
    const Floats s = get_max_distance(score) + error_ + codebook_.unit_error;
    const Floats tolerance =
        xsimd::fma(s, xsimd::fma(s, Floats(0x1p-40F), Floats(codebook_.unit_error)),
                   error_ * xsimd::min(s, Floats(codebook_.radius)));
    return xsimd::min(score + xsimd::fma(tolerance, Floats(4 * rounding_margin), score_error_),
                      Floats(0x1p120F));
  }

  /// Here x and w are projections, whose squared distance exceeds the true one by at most
  /// `projection_error_bound` (|x|^2 + R^2); see search/quantized/embedding.hpp. If k units are
  /// within the squared distance D, each of the k nearest has |X - V| <= sqrt(D + that) + Ex + Ew.
  [[nodiscard]] SOMITE_INLINE Floats get_limit_from_distance(const Floats& squared) const {
    const Floats max_row_norm = norm_ + error_;
    const Floats squared_norms =
        xsimd::fma(max_row_norm, max_row_norm, Floats(codebook_.radius * codebook_.radius));
    const Floats max_distance =
        (xsimd::sqrt(xsimd::fma(squared_norms, Floats(codebook_.projection_error_bound), squared)) +
         error_ + codebook_.unit_error) *
        rounding_margin;
    return xsimd::min(xsimd::fms(max_distance, max_distance, get_score_offset()), Floats(0x1p120F));
  }

 private:
  const QuantizedCodebookView& codebook_;
  Floats squared_norm_, error_, norm_, score_error_, distance_error_;
};

/// The highest score of the center of a tile that has a point within `max_distance` of the row.
SOMITE_INLINE Floats get_center_limit(const Floats& max_distance, const Floats& radius,
                                      const Floats& score_offset) {
  return xsimd::fms(max_distance + radius, max_distance + radius, score_offset);
}

float get_limit_from_score(const QuantizedCodebookView& codebook, const std::int32_t* queries,
                           float score) {
  return RowBounds(codebook, queries).get_limit_from_score(Floats(score)).first();
}

float get_limit_from_distance(const QuantizedCodebookView& codebook, const std::int32_t* queries,
                              float squared) {
  return RowBounds(codebook, queries).get_limit_from_distance(Floats(squared)).first();
}

void compute_limits(const QuantizedCodebookView& codebook, const std::int32_t* queries,
                    const float* squared, float* limit) {
  for (Index half = 0; half < lanes; half += width) {
    RowBounds(codebook, queries + half)
        .get_limit_from_distance(load(squared + half))
        .store_unaligned(limit + half);
  }
}

}  // namespace
}  // namespace somite::detail
