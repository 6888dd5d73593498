// The filter for Tanimoto on complete rows with few non-zeros. Its time is that of reading the
// units' columns, so it stores them as 16-bit floats, a quarter of what the exact scan reads.
//
// A score is `-x.w / (x.x + w.w)`, which orders units as the distance does.
#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <utility>
#include <vector>

#include "base/compiler.hpp"
#include "metric/layers/layer_batch.hpp"
#include "metric/tanimoto/tanimoto.hpp"
#include "search/filters/exact_scan.hpp"
#include "search/scratch.hpp"

namespace somite::detail {
namespace {

/// Smaller values are raised to this, so that no product is subnormal.
constexpr double min_score_operand = 0x1p-60;

class TanimotoFilter final : public Filter {
 public:
  TanimotoFilter(const PreparedCodebook& codebook, std::unique_ptr<const Filter> exact_scan,
                 Executor& executor)
      : codebook_(codebook),
        exact_scan_(std::move(exact_scan)),
        exact_norms_(codebook.packed()->get_squared_norms(0)),
        panel_width_(2 * get_kernels().lanes),
        panel_size_(codebook.columns() * panel_width_ / 2),
        factor_(1 / std::sqrt(*std::max_element(exact_norms_, exact_norms_ + codebook.count()))),
        norms_(round_up(codebook.count(), panel_width_), INFINITY),
        panels_(ceil_div(codebook.count(), panel_width_) * panel_size_) {
    if (!is_in_range()) return;
    for (Index unit = 0; unit < codebook.count(); ++unit)
      norms_[unit] = static_cast<float>(exact_norms_[unit] * factor_ * factor_);
    executor.for_ranges(ceil_div(codebook.count(), panel_width_), 32 * panel_size_,
                        [&](Index first, Index end) {
                          for (Index panel = first; panel < end; ++panel) pack_panel(panel);
                        });
  }

  IndexList resolve_rows(const Query& query, IndexList rows,
                         SearchScratch& scratch) const override {
    if (!is_in_range() || 8 * query.out.k > codebook_.count())
      return exact_scan_->resolve_rows(query, rows, scratch);
    const Index columns = codebook_.columns();
    LayerBatch batch(
        *codebook_.packed(),
        std::min<Index>(std::ssize(rows), std::clamp<Index>(16384 / query.out.k, 1, 1024)));
    const bool may_have_nan =
        query.block.data != nullptr && query.block.source.rows->dtype != DType::uint8;
    std::vector<std::int32_t> indices;
    auto unresolved = rows.begin();
    for (auto next = rows.begin(); next != rows.end(); batch.clear(), indices.clear()) {
      for (; next != rows.end() && !batch.is_full(); ++next) {
        if (may_have_nan && query.block.count_non_nan(*next) < columns) {
          *unresolved++ = *next;
        } else {
          batch.add_row(query.block, *next, columns);
          indices.push_back(*next);
        }
      }
      for (const std::int32_t i : search_batch(query, batch, indices)) *unresolved++ = i;
    }
    return exact_scan_->resolve_rows(query, {rows.begin(), unresolved}, scratch);
  }

 private:
  struct RowState {
    ScoreArguments arguments;
    NearestUnits lowest_scores;
    float limit =
        INFINITY;  ///< Of a candidate's score. Negative infinity if the row is unresolved.
    Index candidate_count = 0;
  };
  struct Candidate {
    std::int32_t row;
    std::int32_t unit;
    float score;
  };

  [[nodiscard]] bool is_in_range() const { return factor_ > 1e-100 && factor_ < 1e100; }

  // Each word holds two units. The kernel reads the whole word as the first one's float, so its
  // upper half is rounded given the lower half. Both are within 2^15 units in the last place.
  void pack_panel(Index panel) {
    const Index width = panel_width_ / 4;
    const PackedCodebook& units = *codebook_.packed();
    for (Index word = 0; word < 2 * width; word += width) {
      std::array<const double*, max_lanes> sources{};
      for (Index i = 0; i < 2 * width; ++i)
        sources[i] =
            units.get_unit(std::min((panel * panel_width_) + (2 * word) + i, units.count() - 1));
      for (Index c = 0; c < codebook_.columns(); ++c) {
        const double factor = codebook_.space().scale[c] * factor_;
        const auto get_bits = [&](Index i) {
          const double value = sources[i][c * units.panel_width()] * factor;
          return std::bit_cast<std::int32_t>(
              static_cast<float>(std::max(value, min_score_operand)));
        };
        std::int32_t* const out = &panels_[(panel * panel_size_) + (2 * c * width) + word];
        for (Index i = 0; i < width; ++i) {
          const std::int32_t low = (get_bits(width + i) + 0x8000) >> 16;
          out[i] = ((get_bits(i) - low + 0x8000) & ~0xFFFF) | low;
        }
      }
    }
  }

  // Returns the highest score that one of the `k` nearest units can have.
  // No term is negative, so a score's relative error is at most 2^-8 from the units' rounding, with
  // a margin at a power of two, plus (count + 8) 2^-24. The longest unit has norm 1, and the row's
  // is within 2^10 of that, so `min_score_operand` and float64's rounding add less than 2^-28.
  static float get_limit(double kth_lowest_score, Index nonzero_count) {
    const double error = (1.01 * 0x1p-8) + (0x1p-23 * static_cast<double>(nonzero_count + 8));
    return static_cast<float>((kth_lowest_score * (1 - (2 * error))) + 0x1p-27);
  }

  /// Returns those of the batch's rows, `indices`, that it does not resolve.
  [[nodiscard]] std::vector<std::int32_t> search_batch(
      const Query& query, const LayerBatch& batch, const std::vector<std::int32_t>& indices) const {
    const Index k = query.out.k;
    const Index row_count = std::ssize(indices);
    Index value_count = 0;
    for (Index j = 0; j < row_count; ++j) value_count += batch.get_layer_row(j, 0).products.count;
    Buffer<float> values(value_count);
    Buffer<NearestUnits::Entry> entries(row_count * k);
    std::vector<RowState> states;
    states.reserve(row_count);
    float* next_value = values.data();
    for (Index j = 0; j < row_count; ++j) {
      const LayerRow& row = batch.get_layer_row(j, 0);
      const auto [columns, products, count] = row.products;
      const double norm = row.squared_norm * factor_ * factor_;
      states.push_back({{columns, next_value, count}, {&entries[j * k], k}});
      // The scores of dense rows are too close together for this precision.
      if (!(norm > 0x1p-20 && norm < 0x1p20) ||
          count > std::min<Index>(codebook_.columns() / 4, 4096)) {
        states[j].limit = -INFINITY;
        continue;
      }
      states[j].arguments.squared_norm = static_cast<float>(norm);
      for (Index n = 0; n < count; ++n) {
        const double value = products[n] / codebook_.space().scale[columns[n]] * factor_;
        *next_value++ = -static_cast<float>(std::max(value, min_score_operand));
      }
    }
    std::vector<Candidate> candidates = select_candidates(states, k);
    std::erase_if(candidates, [&](const Candidate& c) { return c.score > states[c.row].limit; });
    for (Index j = 0; j < row_count; ++j) states[j].lowest_scores = {&entries[j * k], k};
    return rerank(query, batch, indices, candidates, states);
  }

  /// Returns the units that were within their row's limit when they were scored, by panel.
  std::vector<Candidate> select_candidates(std::vector<RowState>& states, Index k) const {
    const Kernels& kernels = get_kernels();
    const Index max_candidate_count = (codebook_.count() / 4) + (8 * k);
    // Each row loads a part of the next panel, if the rows are enough to use most of its columns.
    const Index prefetch_size = 32 * std::ssize(states) > codebook_.columns()
                                    ? round_up(ceil_div(panel_size_, std::ssize(states)), 16)
                                    : 0;
    std::vector<Candidate> candidates;
    alignas(64) std::array<float, 2 * max_lanes> scores{};
    std::array<std::int32_t, 2 * max_lanes> selected{};
    for (Index first = 0; first < codebook_.count(); first += panel_width_) {
      const std::int32_t* const panel = &panels_[first / panel_width_ * panel_size_];
      const std::int32_t* const next_panel =
          first + panel_width_ < codebook_.count() ? panel + panel_size_ : panels_.data();
      for (std::int32_t j = 0; j < std::ssize(states); ++j) {
        for (Index i = j * prefetch_size; i < std::min((j + 1) * prefetch_size, panel_size_);
             i += 16)
          SOMITE_PREFETCH(next_panel + i, 0, 2);
        RowState& row = states[j];
        if (row.limit == -INFINITY) continue;
        const float min =
            kernels.panels.score_tanimoto(row.arguments, panel, &norms_[first], scores.data());
        if (min > row.limit) continue;
        if (k == 1) row.limit = std::min(row.limit, get_limit(min, row.arguments.count));
        const Index count =
            kernels.select_candidates(scores.data(), panel_width_, row.limit, selected.data());
        for (Index n = 0; n < count && first + selected[n] < codebook_.count(); ++n) {
          const auto unit = static_cast<std::int32_t>(first + selected[n]);
          candidates.push_back({j, unit, scores[selected[n]]});
          if (k > 1) row.lowest_scores.add_unit(scores[selected[n]], unit);
        }
        if (k > 1) row.limit = get_limit(row.lowest_scores.get_limit(), row.arguments.count);
        row.candidate_count += count;
        if (row.candidate_count > max_candidate_count + panel_width_) row.limit = -INFINITY;
      }
    }
    return candidates;
  }

  /// The rows' `lowest_scores` are empty, and receive the exact distances.
  std::vector<std::int32_t> rerank(const Query& query, const LayerBatch& batch,
                                   const std::vector<std::int32_t>& indices,
                                   const std::vector<Candidate>& candidates,
                                   std::vector<RowState>& states) const {
    for (RowState& row : states) row.candidate_count = 0;
    for (const Candidate& candidate : candidates) ++states[candidate.row].candidate_count;
    for (const auto [j, unit, score] : candidates) {
      const bool needs_distance = query.out.distances != nullptr || states[j].candidate_count > 1;
      states[j].lowest_scores.add_unit(
          needs_distance ? compute_tanimoto_distance(batch.get_layer_row(j, 0), codebook_.block(),
                                                     unit, exact_norms_[unit])
                         : 0,
          unit);
    }
    std::vector<std::int32_t> unresolved;
    for (Index j = 0; j < std::ssize(states); ++j) {
      if (states[j].limit == -INFINITY) {
        unresolved.push_back(indices[j]);
      } else {
        states[j].lowest_scores.write_row(query.block.source, indices[j], query.out);
      }
    }
    return unresolved;
  }

  const PreparedCodebook& codebook_;
  std::unique_ptr<const Filter> exact_scan_;
  const double* exact_norms_;
  Index panel_width_;  ///< In units.
  Index panel_size_;   ///< In words.
  double factor_;      ///< Gives the longest unit the norm 1.
  Buffer<float> norms_;
  Buffer<std::int32_t> panels_;
};

}  // namespace

std::unique_ptr<const Filter> create_tanimoto_filter(const PreparedCodebook& codebook,
                                                     std::unique_ptr<const Filter> exact_scan,
                                                     Executor& executor) {
  return std::make_unique<TanimotoFilter>(codebook, std::move(exact_scan), executor);
}

}  // namespace somite::detail
