// The filter for rows with missing values under an angular metric.
//
// Each unit is normalized again over the row's observed columns. That needs its sum of squares over
// them, and for a centered metric its sum. Both are products with the row's mask.
//
// A score is -x.w / sqrt(v), with |x| <= 1. Over the row's columns let q be the unit's sum of
// squares, s its product with the centering direction and m that direction's sum of squares; v is
// q, or if centered q - s^2 / m. With g = (columns + 8) 2^-24, the errors are at most g sqrt(q) in
// the product, g q in q, and 3.5 g q in s^2 / m. So an uncentered score's error is at most 2 g. A
// centered score is used only if v >= q / 16; if g <= 1 / 128, its error is then below 64 g. Both
// scores of a comparison have this error.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "search/filters/panels.hpp"
#include "search/scratch.hpp"

namespace somite::detail {
namespace {

class MaskedAngularFilter final : public Filter {
 public:
  explicit MaskedAngularFilter(const PreparedCodebook& codebook)
      : codebook_(codebook),
        is_centered_(codebook.space().traits.centers_rows),
        padded_count_(round_up(codebook.count(), get_kernels().lanes)),
        tolerance_(static_cast<float>(codebook.columns() + 8) * 0x1p-24F *
                   (is_centered_ ? 128.0F : 4.0F)),
        values_(padded_count_ * codebook.columns(), 0),
        squares_(padded_count_ * codebook.columns(), 0) {
    if (tolerance_ > 1) tolerance_ = INFINITY;
    const Index lanes = get_kernels().lanes;
    const Index columns = codebook.columns();
    for (Index unit = 0; unit < codebook.count(); ++unit) {
      const Index first = (unit / lanes * lanes * columns) + (unit % lanes);
      for (Index c = 0; c < columns; ++c) {
        const double value = codebook.block().value(unit, c) * codebook.space().scale[c];
        if (std::abs(value) < 0x1p-60) continue;  // Its square would be subnormal, which is slow.
        values_[first + (c * lanes)] = static_cast<float>(value);
        squares_[first + (c * lanes)] = static_cast<float>(value * value);
      }
    }
  }

  IndexList resolve_rows(const Query& query, IndexList rows,
                         SearchScratch& scratch) const override {
    const Block& block = query.block;
    auto unresolved = rows.begin();
    const Index capacity = get_scan_row_count(3 * padded_count_, codebook_.columns());
    for (IndexList remaining = rows; !remaining.empty();) {
      const IndexList batch = remaining.first(std::min<Index>(capacity, std::ssize(remaining)));
      remaining = remaining.subspan(batch.size());
      const float* scores = compute_scores(block, batch, scratch.scores);
      for (const std::int32_t i : batch) {
        if (std::isnan(scores[0]) || block.has_zero_norm(i)) {
          *unresolved++ = i;
        } else {
          const Index non_nan_count = block.count_non_nan(i);
          scratch.has_missing |= non_nan_count < codebook_.columns();
          const float limit = scratch.selector.find_kth_lowest(scores, query.out.k) + tolerance_;
          scratch.reranker.rerank(block, i, non_nan_count, scratch.selector.select(scores, limit),
                                  query.out);
        }
        scores += padded_count_;
      }
    }
    return {rows.begin(), unresolved};
  }

 private:
  /// Returns `padded_count_` scores for each row, stored in `memory`. A row's first score is NaN if
  /// the error bound does not hold for some unit, as for a row without observed values.
  const float* compute_scores(const Block& block, IndexList rows, Buffer<float>& memory) const {
    const Index count = std::ssize(rows);
    const Index columns = codebook_.columns();
    float* const scores = memory.reserve(count * ((3 * padded_count_) + (2 * columns)));
    float* const squares = scores + (count * padded_count_);
    float* const sums = squares + (count * padded_count_);
    float* const scaled = sums + (count * padded_count_);
    float* const masks = scaled + (count * columns);
    const double* const scale = codebook_.space().scale.data();
    for (Index i = 0; i < count; ++i) {
      const auto* const row = block.row<double>(rows[i]);
      for (Index c = 0; c < columns; ++c) {
        const bool is_observed = scale[c] != 0 && !std::isnan(row[c]);
        scaled[(i * columns) + c] = is_observed ? static_cast<float>(row[c] * scale[c]) : 0;
        masks[(i * columns) + c] = is_observed ? 1 : 0;
      }
    }

    const auto multiply = [&](const float* left, const Buffer<float>& right, float* out) {
      multiply_panels(Reduction::dot, {.a = left,
                                       .b = right.data(),
                                       .out = out,
                                       .rows = count,
                                       .depth = columns,
                                       .width = padded_count_});
    };
    multiply(scaled, values_, scores);
    multiply(masks, squares_, squares);
    if (is_centered_) {
      const double* const direction = codebook_.space().scaled_direction.data();
      for (float* mask = masks; mask < masks + (count * columns); mask += columns) {
        for (Index c = 0; c < columns; ++c) mask[c] *= static_cast<float>(direction[c]);
      }
      multiply(masks, values_, sums);
    }

    const Index unit_count = codebook_.count();
    for (Index i = 0; i < count; ++i) {
      const float* const mask = masks + (i * columns);
      const float inverse_m =
          is_centered_ ? 1 / std::inner_product(mask, mask + columns, mask, 0.0F) : 0;
      float* const row_scores = scores + (i * padded_count_);
      const float* const square = squares + (i * padded_count_);
      const float* const sum = is_centered_ ? sums + (i * padded_count_) : square;
      int is_unbounded = static_cast<int>(!(inverse_m < 0x1p40F));
      for (Index unit = 0; unit < unit_count; ++unit) {
        const float v = square[unit] - (sum[unit] * sum[unit] * inverse_m);
        is_unbounded |= static_cast<int>(!(16 * v >= square[unit] + 0x1p-40F));
        row_scores[unit] = -row_scores[unit] / std::sqrt(v);
      }
      std::fill(row_scores + unit_count, row_scores + padded_count_, INFINITY);
      if (is_unbounded != 0) row_scores[0] = NAN;
    }
    return scores;
  }

  const PreparedCodebook& codebook_;
  bool is_centered_;
  Index padded_count_;
  float tolerance_;                 ///< Bounds the error of the difference between two scores.
  Buffer<float> values_, squares_;  ///< `[panel][column][unit]`
};

}  // namespace

std::unique_ptr<const Filter> create_masked_angular_filter(const SearchIndex& index,
                                                           const SearchPlan&, Executor&) {
  return std::make_unique<MaskedAngularFilter>(index.units());
}

}  // namespace somite::detail
