// The bound. After the affine transform a row is x = s (X + e) and a unit is w = t (W + f), where
// X and W have 8-bit coordinates and each vector has its own step, s or t. Let |e| <= E, and let
// |f| <= F and |W| <= N for every unit. Then
//   x.w = s t X.W + t (s e.W + x.f) <= t (s X.W + s E N + |x| F),
// and likewise from below. With the margin m = 2 (s E N + |x| F), a unit's score is
// |w|^2 - t (2 s X.W + m), and |x - w|^2 - |x|^2 is between the score and the score plus 2 t m.
// So the largest upper bound among any k units limits the scores of the k nearest, and so does
// their largest squared distance, minus |x|^2.
//
// Rounding, with u = 2^-24. X.W is exact. E and F are measured, and then raised by 64 u times the
// vector's norm in steps. That covers the 8 u of the transform and the division by the step, and
// the three roundings of a score's second term. A squared norm is lowered by `sum_error_`, which
// covers the transform, the summation, and the rounding of the difference that contains it. An
// upper bound U is therefore too low by at most 3 `sum_error_` |w|^2, and by the triangle
// inequality |w|^2 <= 2.1 (2 |x|^2 + U). The excess of these terms covers the rounding of the
// float64 distances that define "nearest".
//
// Wide vectors are quantized and multiplied in slices of columns, so that a row is read once and
// the operands stay in the cache. Each slice has its own step, and s and t are the largest, so X.W
// is a weighted sum of the slices' products. The 64 u also covers the rounding of that sum, which
// has at most 32 terms, and the margin is raised by 2 s for its truncation to an integer.
#include "search/filters/int8_filter.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <functional>
#include <span>

#include "search/scratch.hpp"

namespace somite::detail {
namespace {

/// Returns the padded number of columns in each of the equal slices.
Index get_slice_depth(const PreparedCodebook& codebook, const Int8Product& product) {
  const Index slice_count = ceil_div(codebook.columns(), max_int8_depth);
  return round_up(ceil_div(codebook.columns(), slice_count), product.depth_multiple);
}

/// The extra cache line keeps the rows of a block in different cache sets.
Index get_int8_stride(const PreparedCodebook& codebook) {
  return round_up(codebook.count(), int8_chunk_size) + 16;
}

class Int8Filter final : public Filter {
 public:
  Int8Filter(const Int8Product& product, const SearchIndex& index, Executor& executor)
      : product_(product), codebook_(index.units()), transform_(index.transform()) {
    const Index cost = 8 * group_size * depth_ * slice_count_;
    executor.for_ranges(padded_count_ / group_size, cost, [&](Index first, Index end) {
      Int8Scratch memory;
      memory.reserve(codebook_, product_, 1);
      for (Index slice = 0; slice < slice_count_; ++slice)
        std::fill_n(&units_[get_offset(slice, first)], (end - first) * group_size * depth_, 0);
      for (Index unit = first * group_size; unit < std::min(end * group_size, codebook_.count());
           ++unit)
        pack_unit(unit, memory);
    });
    for (Index unit = 0; unit < codebook_.count(); ++unit) {
      max_unit_error_ = std::max(max_unit_error_, errors_[unit]);
      max_unit_norm_ = std::max(max_unit_norm_, std::sqrt(norms_[unit]) / steps_[unit]);
    }
    max_unit_norm_ = (max_unit_norm_ * (1 + (2 * sum_error_))) + max_unit_error_;
  }

  IndexList resolve_rows(const Query& query, IndexList rows,
                         SearchScratch& scratch) const override {
    if (query.out.k > max_int8_k || std::isinf(max_unit_error_)) return rows;
    Int8Scratch& memory = scratch.int8;
    const Index block_size = std::ssize(rows) < min_batch_row_count ? 1 : int8_block_size;
    memory.reserve(codebook_, product_, block_size);
    std::array<Row, int8_block_size> block;
    auto unresolved = rows.begin();
    for (auto next = rows.begin(); next != rows.end();) {
      Index count = 0;
      for (; next != rows.end() && count < block_size; ++next) {
        block[count] = {.index = *next};
        if (quantize_slice(query.block, 0, block[count], memory, count)) {
          ++count;
        } else {
          *unresolved++ = *next;
        }
      }
      if (count == 0) break;
      multiply_rows(std::span(block).first(count), query.block,
                    {next, next + std::min<Index>(block_size, rows.end() - next)}, memory);
      // Two passes, so that the candidates are fetched while other rows are scored.
      for (Index j = 0; j < count; ++j) {
        if (is_valid(block[j])) select_candidates(block[j], j, query.out.k, memory);
      }
      const CandidateReranker reranker(codebook_, transform_, query.block);
      for (const Row& row : std::span(block).first(count)) {
        const bool is_overflow = row.candidates.empty();
        const Index distance_count = is_overflow ? get_max_count(query.out.k)
                                                 : rerank_candidates(row, query, reranker, scratch);
        if (is_overflow) *unresolved++ = row.index;
        if (!is_valid(row)) continue;
        memory.excess_candidate_count =
            std::max(0.0, memory.excess_candidate_count + static_cast<double>(distance_count) -
                              query.plan.int8_candidate_budget);
      }
      if (memory.excess_candidate_count > 8 * static_cast<double>(get_max_count(query.out.k))) {
        memory.excess_candidate_count = 0;
        query.index.record_int8_overflow();
        return {rows.begin(),
                unresolved == next ? rows.end() : std::copy(next, rows.end(), unresolved)};
      }
    }
    return {rows.begin(), unresolved};
  }

 private:
  /// Beyond this, the hardware prefetcher follows a row.
  static constexpr Index max_prefetch_bytes = 4096;

  using Entry = CandidateReranker::Entry;

  /// The totals over the slices that are quantized so far.
  struct Row {
    std::int32_t index;
    float squared_norm = 0;
    float squared_error = 0;
    float max_step = 0;
    Int8Quantization slice{};  ///< The latest.
    /// With their scores. Empty if there are too many.
    std::span<Entry> candidates{};
  };

  /// False if the row is not finite or is out of range.
  static bool is_valid(const Row& row) { return row.squared_norm < 0x1p112F; }
  /// A lower bound.
  [[nodiscard]] float get_squared_norm(const Row& row) const {
    return row.squared_norm * (1 - sum_error_);
  }
  /// An upper bound. The constants here and in `get_error` cover underflow.
  [[nodiscard]] float get_norm(const Row& row) const {
    return (std::sqrt(row.squared_norm) * (1 + sum_error_)) + 0x1p-20F;
  }
  /// s E or t F above.
  [[nodiscard]] float get_error(const Row& row) const {
    return (std::sqrt(row.squared_error) * (1 + sum_error_)) + (0x1p-18F * get_norm(row)) +
           (0x1p-10F * row.max_step);
  }
  [[nodiscard]] Index get_offset(Index slice, Index group) const {
    return ((slice * padded_count_) + (group * group_size)) * depth_;
  }

  /// Writes the `j`-th of `memory.rows`. Returns false for an invalid row, or one of zero norm.
  bool quantize_slice(const Block& block, Index slice, Row& row, Int8Scratch& memory,
                      Index j) const {
    float* const values = memory.transformed.data();
    row.squared_norm +=
        transform_.transform_row(block, row.index, values, {slice * depth_, depth_});
    if (block.has_zero_norm(row.index) || !is_valid(row)) return false;
    std::fill(values + get_column_count(slice), values + depth_, 0.0F);
    row.slice = kernels_.quantize_int8(values, depth_, &memory.rows[j * int8_row_stride]);
    row.squared_error += row.slice.squared_error * row.slice.step * row.slice.step;
    row.max_step = std::max(row.max_step, row.slice.step);
    return true;
  }

  [[nodiscard]] Index get_column_count(Index slice) const {
    return std::min(depth_, codebook_.columns() - (slice * depth_));
  }

  void pack_unit(Index unit, Int8Scratch& memory) {
    Row row{static_cast<std::int32_t>(unit)};
    const std::int8_t* const values = memory.rows.data();
    const std::uint32_t sign_bits = 0x01010101U * product_.unit_offset;
    for (Index slice = 0; slice < slice_count_; ++slice) {
      if (!quantize_slice(codebook_.block(), slice, row, memory, 0)) return;
      slice_steps_[(slice * padded_count_) + unit] = row.slice.step;
      std::uint8_t* const out =
          &units_[get_offset(slice, unit / group_size) + (unit % group_size * 4)];
      for (Index c = 0, depth = depth_; c < depth; c += 4) {
        std::uint32_t word = 0;
        std::memcpy(&word, values + c, 4);
        word ^= sign_bits;
        std::memcpy(out + (c * group_size), &word, 4);
      }
    }
    norms_[unit] = get_squared_norm(row);
    steps_[unit] = row.max_step;
    errors_[unit] = get_error(row) / row.max_step;
  }

  /// Writes `memory.products` for `rows`, whose first slice is quantized. Each product prefetches
  /// the next slice, and the last one prefetches `next_rows`.
  void multiply_rows(std::span<Row> rows, const Block& block, IndexList next_rows,
                     Int8Scratch& memory) const {
    const Index count = std::ssize(rows);
    std::array<const char*, int8_block_size> addresses;
    for (Index slice = 0; slice < slice_count_; ++slice) {
      for (Index j = 0; slice > 0 && j < count; ++j)
        quantize_slice(block, slice, rows[j], memory, j);
      const Index next_slice = slice + 1 < slice_count_ ? slice + 1 : 0;
      const Index next_count = next_slice > 0 ? count : std::ssize(next_rows);
      for (Index j = 0; j < next_count; ++j)
        addresses[j] =
            block.get_address(next_slice > 0 ? rows[j].index : next_rows[j], next_slice * depth_);
      (count == 1 ? product_.multiply_row : product_.multiply_block)(
          {memory.rows.data(), count, &units_[get_offset(slice, 0)],
           ceil_div(codebook_.count(), group_size), depth_, memory.products.data(), stride_,
           PrefetchQueue{addresses.data(), addresses.data() + next_count,
                         get_column_count(next_slice) * block.get_value_size()}});
      for (Index j = 0; slice_count_ > 1 && j < count; ++j) {
        if (is_valid(rows[j])) add_slice_products(rows[j], j, slice, memory);
      }
    }
  }

  /// After the last slice, replaces the `j`-th row's products with X.W.
  void add_slice_products(Row& row, Index j, Index slice, Int8Scratch& memory) const {
    const Index count = codebook_.count();
    std::int32_t* const products = &memory.products[j * stride_];
    float* const sums = &memory.product_sums[j * stride_];
    const float* const unit_steps = &slice_steps_[slice * padded_count_];
    const float step = row.slice.step;
    const std::int32_t offset = row.slice.sum * product_.unit_offset;
    if (slice == 0) std::fill_n(sums, count, 0.0F);
    for (Index unit = 0; unit < count; ++unit)
      sums[unit] += static_cast<float>(products[unit] - offset) * step * unit_steps[unit];
    if (slice + 1 < slice_count_) return;
    for (Index unit = 0; unit < count; ++unit)
      products[unit] = static_cast<std::int32_t>(sums[unit] / (row.max_step * steps_[unit]));
    row.slice.sum = 0;
  }

  /// Scores the units for the `j`-th row of the block, and sets its candidates.
  void select_candidates(Row& row, Index j, Index k, Int8Scratch& memory) const {
    const float step = row.max_step, norm = get_norm(row);
    const Int8Scores scores{
        .products = &memory.products[j * stride_],
        .norms = norms_.data(),
        .steps = steps_.data(),
        .chunk_count = stride_ / int8_chunk_size,
        .offset = row.slice.sum * product_.unit_offset,
        .factor = 2 * step,
        .margin = 2 * (1 + sum_error_) *
                  ((get_error(row) * max_unit_norm_) + (norm * max_unit_error_) + step),
        .minima = memory.minima.data()};
    const float bound = kernels_.bound_int8_scores(scores, k);
    const float limit = bound + (7 * sum_error_ * ((2 * norm * norm) + bound));
    const Index count = kernels_.select_int8_candidates(scores, std::min(limit, 0x1p120F),
                                                        memory.scores.data(), memory.units.data());
    if (count > get_max_count(k)) return;
    row.candidates = {&memory.candidates[j * get_max_count(k)], static_cast<std::size_t>(count)};
    for (Index i = 0; i < count; ++i) {
      const std::int32_t unit = memory.units[i];
      row.candidates[i] = {memory.scores[unit], unit};
      if (count > 1 && count <= 4) codebook_.block().prefetch_row(unit, max_prefetch_bytes);
    }
  }

  /// Writes the nearest units of `row`, and returns the number of approximate distances computed.
  Index rerank_candidates(const Row& row, const Query& query, const CandidateReranker& reranker,
                          SearchScratch& scratch) const {
    const Index k = query.out.k;
    const std::span<Entry> entries = row.candidates;
    if (std::ssize(entries) == k) {
      scratch.reranker.rerank(query.block, row.index, codebook_.columns(), entries, query.out,
                              std::mem_fn(&Entry::unit));
      return 0;
    }
    // The `k` lowest scores give the second limit.
    CandidateReranker::sort_nearest(entries, k);
    float max_distance = 0;
    for (Entry& entry : entries.first(k)) {
      entry = reranker.compute_entry(row.index, entry.unit);
      max_distance = std::max(max_distance, entry.squared_distance);
    }
    // The second bound covers the rounding of the difference, and of the float64 distances.
    const float limit =
        reranker.get_upper_bound(reranker.get_upper_bound(max_distance)) - get_squared_norm(row);
    Index count = k;
    for (const Entry entry : entries.subspan(k)) {
      entries[count] = entry;
      count += static_cast<Index>(entry.squared_distance <= limit);
    }
    reranker.compute_distances(row.index, entries.subspan(k, count - k));
    reranker.rerank(row.index, entries.first(count), scratch.reranker, query.out);
    return count;
  }

  /// The second limit excludes about half of the candidates, at little cost.
  [[nodiscard]] Index get_max_count(Index k) const {
    return get_max_candidate_count(2 * codebook_.count(), k);
  }

  const Int8Product& product_;
  const PreparedCodebook& codebook_;
  const AffineTransform& transform_;
  const Kernels& kernels_ = get_kernels();
  const Index depth_ = get_slice_depth(codebook_, product_);
  const Index slice_count_ = ceil_div(codebook_.columns(), depth_);
  const Index stride_ = get_int8_stride(codebook_);
  const Index padded_count_ = round_up(codebook_.count(), 2 * group_size);
  const float sum_error_ = static_cast<float>(ceil_div(depth_, 4) + slice_count_ + 64) * 0x1p-24F;
  Buffer<std::uint8_t> units_{slice_count_ * padded_count_ * depth_};
  Buffer<float> slice_steps_{slice_count_ * padded_count_};
  // Padding scores infinity, and an unquantizable unit disables the filter.
  Buffer<float> norms_{stride_, INFINITY};
  Buffer<float> steps_{stride_, 0};
  Buffer<float> errors_{padded_count_, INFINITY};
  float max_unit_error_ = 0;  ///< F above.
  float max_unit_norm_ = 0;   ///< N above.
};

}  // namespace

void Int8Scratch::reserve(const PreparedCodebook& codebook, const Int8Product& product,
                          Index row_count) {
  const Index depth = get_slice_depth(codebook, product);
  const Index stride = get_int8_stride(codebook);
  transformed.reserve(depth);
  rows.reserve(row_count * int8_row_stride);
  products.reserve(row_count * stride);
  if (depth < codebook.columns()) product_sums.reserve(row_count * stride);
  minima.reserve(stride / 4);
  scores.reserve(stride);
  units.reserve(stride);
  candidates.reserve(row_count * get_max_candidate_count(2 * codebook.count(), max_int8_k));
}

std::unique_ptr<const Filter> create_int8_filter_with(const Int8Product& product,
                                                      const SearchIndex& index,
                                                      Executor& executor) {
  return std::make_unique<Int8Filter>(product, index, executor);
}

std::unique_ptr<const Filter> create_int8_filter(const SearchIndex& index,
                                                 const SearchPlan& /*plan*/, Executor& executor) {
  return create_int8_filter_with(get_kernels().int8, index, executor);
}

}  // namespace somite::detail
