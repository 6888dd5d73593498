// The filter for sparse rows: float32 dot products over a row's non-zeros, without centering. It
// resolves every row, since the other filters need dense rows.
#include <algorithm>
#include <array>
#include <cmath>

#include "base/compiler.hpp"
#include "search/scratch.hpp"
#include "statistics/limits.hpp"

namespace somite::detail {
namespace {

class SparseDotFilter final : public Filter {
 public:
  SparseDotFilter(const PreparedCodebook& codebook, Buffer<float>* memory, Executor& executor)
      : codebook_(codebook),
        padded_count_(round_up(codebook.count(), get_kernels().lanes)),
        norms_(codebook.count()),
        scaled_norms_(padded_count_, INFINITY) {
    const Index columns = codebook.columns();
    const Index count = codebook.count();
    executor.for_ranges(count, 8 * columns, [&](Index first, Index end) {
      for (Index unit = first; unit < end; ++unit)
        norms_[unit] = codebook.compute_reduced_distance(codebook.space().zeros.data(), true, unit);
    });
    const double radius = std::sqrt(std::ranges::max(norms_));
    if (!(radius >= min_spread && radius <= max_spread) || codebook.has_zero_norm_unit()) return;
    scale_factor_ = 0x1p20 / radius;
    for (Index unit = 0; unit < count; ++unit)
      scaled_norms_[unit] = static_cast<float>(norms_[unit] * scale_factor_ * scale_factor_);
    matrix_ = (memory != nullptr ? *memory : own_memory_).reserve(columns * padded_count_);
    // A blocked transpose: 8 units are read sequentially and fill half a cache line of each column.
    constexpr Index width = 128;
    constexpr Index height = 8;
    const Block& units = codebook.block();
    executor.for_ranges(ceil_div(columns, width), 16 * width * count, [&](Index first, Index end) {
      units.visit_type([&]<class T>(T) {
        for (Index start = first * width; start < end * width; start += width) {
          const Index stop = std::min(start + width, columns);
          for (Index unit = 0; unit < padded_count_; unit += height) {
            std::array<const T*, height> sources{};
            for (Index i = 0; i < height; ++i) {
              sources[i] = units.row<T>(std::min(unit + i, count - 1));
              const T* const next = units.row<T>(std::min(unit + i + height, count - 1));
              for (Index c = start; c < stop; c += 16) SOMITE_PREFETCH(next + c);
            }
            for (Index c = start; c < stop; ++c) {
              const double factor = codebook.space().scale[c] * scale_factor_;
              float* const out = &matrix_[(c * padded_count_) + unit];
              for (Index i = 0; i < height; ++i)
                out[i] = static_cast<float>(sources[i][c] * factor);
            }
          }
        }
      });
    });
  }

  IndexList resolve_rows(const Query& query, IndexList rows,
                         SearchScratch& scratch) const override {
    const Selection& source = query.block.source;
    const Matches& out = query.out;
    const Index columns = codebook_.columns();
    SparseRow& row = scratch.sparse_row;
    float* const scores = scratch.scores.reserve(padded_count_);
    for (const Index i : rows) {
      const auto rerank_dense = [&](IndexList candidates) {
        const Block block = scratch.reader.read(source.slice(i, 1));
        scratch.reranker.rerank(block, 0,
                                source.is_finite_sparse ? columns : block.count_non_nan(0),
                                candidates, out.from(i));
      };
      const bool has_direction = scratch.reader.read(source, i, row);
      const Index observed_count =
          codebook_.space().active_column_count() -
          (source.is_finite_sparse ? 0 : row.count_missing(codebook_.space().ignored_columns));
      if (observed_count == 0) {
        out.write_no_match(i);
        continue;
      }
      const float tolerance = compute_scores(row, scratch.values.reserve(row.count), scores);
      if (!has_direction || std::isinf(tolerance)) {
        rerank_dense(scratch.selector.select_all());
        continue;
      }
      const auto candidates = scratch.selector.select(
          scores, scratch.selector.find_kth_lowest(scores, out.k) + tolerance);
      if (candidates.size() == 1 && out.distances == nullptr) {
        out.units[i] = candidates[0];
      } else if (const auto ambiguous = rerank(candidates, out, scratch); ambiguous.empty()) {
        scratch.reranker.write_nearest(source, i, observed_count, std::ssize(candidates), out);
      } else {
        rerank_dense(ambiguous);
      }
    }
    return {};
  }

 private:
  // Writes `|w|^2 - 2 x.w` times a constant. Returns a bound on the error of the difference
  // between two scores, or infinity. `scratch` has capacity for the row's non-zeros.
  // With u = 2^-24, a dot product of n terms, each rounded twice, has an error of at most
  // (n + 3) u |x| |w|; the norm and the last sum add u R^2 and u |score|. Removing the
  // square at a missing value adds at most 3u R^2 and u |score|. Both scores of a
  // comparison have this error, and the limit is rounded too.
  float compute_scores(const SparseRow& row, float* scratch, float* scores) const {
    const std::vector<double>& scale = codebook_.space().scale;
    double squares = 0;
    Index missing_count = 0;
    for (Index j = 0; j < row.count; ++j) {
      const bool is_missing = std::isnan(row.values[j]);
      const double value = is_missing ? 0 : row.values[j] * scale[row.columns[j]] * scale_factor_;
      missing_count += static_cast<Index>(is_missing);
      squares += value * value;
      scratch[j] = static_cast<float>(-2 * std::clamp(value, -0x1p30, 0x1p30));
    }
    const double norm = std::sqrt(squares);
    // Above this norm, the float64 distances that define the winner round more than the scores.
    if (scale_factor_ == 0 || !(norm < 0x1p30)) return INFINITY;
    get_kernels().f32.multiply_sparse_row(matrix_, padded_count_, row.columns.data(), scratch,
                                          row.count, scores);
    for (Index unit = 0; unit < padded_count_; ++unit) scores[unit] += scaled_norms_[unit];
    for (Index j = 0; missing_count > 0 && j < row.count; ++j) {
      if (!std::isnan(row.values[j])) continue;
      const float* const values = matrix_ + (row.columns[j] * padded_count_);
      for (Index unit = 0; unit < padded_count_; ++unit)
        scores[unit] -= values[unit] * values[unit];
    }
    const auto missing = static_cast<double>(missing_count);
    return static_cast<float>(0x1p-24 * 0x1p20 *
                              (((6 + (9 * missing)) * 0x1p20) +
                               (4.4 * norm * (static_cast<double>(row.count + 6) + missing))));
  }

  // Returns the candidates that remain ambiguous, or none if the reranker's entries are final.
  // |x - w|^2 is |w|^2, corrected at the non-zeros. That cancels digits, so it is used only where
  // the distances and their differences are far above its error. Under cosine it is 2 - 2 x.w, the
  // metric's own formula, so that rows which share no column with any unit tie exactly.
  IndexList rerank(IndexList candidates, const Matches& out, SearchScratch& scratch) const {
    const std::vector<double>& scale = codebook_.space().scale;
    const bool is_angular = codebook_.space().is_angular();
    const SparseRow& row = scratch.sparse_row;
    const Index count = std::ssize(candidates);
    ExactReranker::Entry* const entries = scratch.reranker.get_entries();
    double magnitude = 0;
    for (Index j = 0; j < count; ++j) {
      const Index unit = candidates[j];
      double distance = is_angular ? 2 : norms_[unit];
      codebook_.block().visit_type([&]<class T>(T) {
        const T* const values = codebook_.block().row<T>(unit);
        for (Index n = 0; n < row.count; ++n) SOMITE_PREFETCH(values + row.columns[n]);
        for (Index n = 0; n < row.count; ++n) {
          const Index c = row.columns[n];
          const double x = row.values[n] * scale[c];
          const double w = scale[c] * values[c];
          distance += std::isnan(x) ? -w * w : x * ((is_angular ? 0 : x) - (2 * w));
        }
      });
      magnitude = std::max(magnitude, norms_[unit] + std::abs(distance));
      entries[j] = {distance, unit};
    }
    const Index sorted_count = std::min(out.k + 1, count);
    scratch.reranker.sort_nearest(count, sorted_count);
    const double error = magnitude * static_cast<double>(row.count + 256) * 0x1p-50;
    bool is_ordered = true;
    for (Index j = 1; j < sorted_count; ++j)
      is_ordered &= entries[j].first - entries[j - 1].first > error;
    // Training uses a distance only for its history, which needs few digits.
    const bool is_precise =
        entries[0].first >
        (scratch.use == Use::training && !is_angular ? 1e4 * error : 1e-3 * magnitude);
    if (is_precise ? is_ordered || is_angular : is_ordered && out.distances == nullptr) return {};

    const double limit = entries[out.k - 1].first + error;
    auto end = candidates.begin();
    for (const auto& [distance, unit] : std::span(entries, count)) {
      if (distance <= limit) *end++ = static_cast<std::int32_t>(unit);
    }
    return {candidates.begin(), end};
  }

  const PreparedCodebook& codebook_;
  Index padded_count_;
  double scale_factor_ = 0;
  std::vector<double> norms_;   ///< Each unit's squared, scaled norm.
  Buffer<float> scaled_norms_;  ///< `norms_` times `scale_factor_` squared.
  Buffer<float> own_memory_;
  float* matrix_ = nullptr;  ///< `[column][unit]`
};

}  // namespace

std::unique_ptr<const Filter> create_sparse_dot_filter(const SearchIndex& index, const SearchPlan&,
                                                       Executor& executor) {
  Buffer<float>* const memory = index.epoch() != nullptr ? &index.epoch()->sparse_memory : nullptr;
  return std::make_unique<SparseDotFilter>(index.units(), memory, executor);
}

}  // namespace somite::detail
