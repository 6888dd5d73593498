// The last stage of every search: float64 distances to the candidates that a filter selected.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <utility>

#include "base/buffer.hpp"
#include "base/errors.hpp"
#include "metric/prepared_codebook.hpp"

namespace somite::detail {

using IndexList = std::span<std::int32_t>;  ///< Of rows or of units.

/// The output of a search: `k` results for each row, nearest first.
struct Matches {
  [[nodiscard]] Matches from(Index row) const {
    return {k, units + (row * k), distances != nullptr ? distances + (row * k) : nullptr};
  }

  /// For a row without an observed value.
  void write_no_match(Index row) const {
    std::fill_n(units + (row * k), k, -1);
    if (distances != nullptr) std::fill_n(distances + (row * k), k, NAN);
  }

  Index k = 1;
  std::int64_t* units = nullptr;
  double* distances = nullptr;  ///< Null if not requested.
};

[[noreturn]] inline void throw_distance_overflow(const Selection& rows, Index i) {
  throw_invalid_argument("row ", rows.global_index(i),
                         " is too far from the map: its distance leaves the range of float64");
}

class ExactReranker {
 public:
  using Entry = std::pair<double, Index>;  ///< A reduced distance and its unit.

  explicit ExactReranker(const PreparedCodebook& codebook)
      : codebook_(codebook), entries_(codebook.count()) {}

  /// Returns storage for one entry per unit.
  Entry* get_entries() { return entries_.data(); }

  /// Sorts the `k` nearest of the first `count` entries to the front, with ties ordered by unit.
  void sort_nearest(Index count, Index k) {
    Entry* const first = entries_.data();
    if (k == 1) return std::iter_swap(first, std::min_element(first, first + count));
    std::partial_sort(first, first + k, first + count);
  }

  /// Writes the `k` nearest of the first `count` entries as row `i` of `out`.
  void write_nearest(const Selection& rows, Index i, Index observed_count, Index count,
                     const Matches& out) {
    sort_nearest(count, out.k);
    if (!std::isfinite(entries_[out.k - 1].first)) throw_distance_overflow(rows, i);
    for (Index j = 0; j < out.k; ++j) {
      out.units[(i * out.k) + j] = entries_[j].second;
      if (out.distances != nullptr)
        out.distances[(i * out.k) + j] =
            codebook_.finalize_distance(entries_[j].first, observed_count);
    }
  }

  /// Writes the `k` nearest `candidates` as row `i` of `out`.
  template <class Candidate, class GetUnit = std::identity>
  void rerank(const Block& rows, Index i, Index non_nan_count, std::span<Candidate> candidates,
              const Matches& out, const GetUnit& get_unit = {}) {
    if (candidates.size() == 1 && out.distances == nullptr) {
      out.units[i] = get_unit(candidates[0]);
      return;
    }
    Entry* entry = entries_.data();
    for (const Candidate& candidate : candidates) {
      const Index unit = get_unit(candidate);
      *entry++ = {codebook_.compute_reduced_distance(rows, i, non_nan_count, unit), unit};
    }
    const Index observed_count = codebook_.count_observed(rows, i, non_nan_count);
    write_nearest(rows.source, i, observed_count, std::ssize(candidates), out);
  }

 private:
  const PreparedCodebook& codebook_;
  Buffer<Entry> entries_;
};

/// Selects candidates from one row's scores, which are padded with infinity to whole vectors.
class CandidateSelector {
 public:
  explicit CandidateSelector(Index unit_count)
      : count_(unit_count), indices_(round_up(count_, max_lanes)), copy_(count_) {}

  float find_kth_lowest(const float* scores, Index k) {
    if (k == 1) return get_kernels().f32.find_min(scores, count_).value;
    float* const end = std::copy_n(scores, count_, copy_.data());
    // For a small `k`, a heap reads most scores only once.
    if (k <= 32) {
      std::partial_sort(copy_.data(), copy_.data() + k, end);
    } else {
      std::nth_element(copy_.data(), copy_.data() + k - 1, end);
    }
    return copy_[k - 1];
  }

  /// Returns the indices of the scores up to `limit`. They are valid until the next selection.
  IndexList select(const float* scores, float limit) { return select(scores, count_, limit); }
  IndexList select(const float* scores, Index count, float limit) {
    limit = std::min(limit, std::numeric_limits<float>::max());
    std::int32_t* const first = indices_.data();
    return {first, first + get_kernels().select_candidates(scores, count, limit, first)};
  }
  IndexList select_all() {
    std::iota(indices_.data(), indices_.data() + count_, 0);
    return {indices_.data(), indices_.data() + count_};
  }

 private:
  Index count_;
  Buffer<std::int32_t> indices_;
  Buffer<float> copy_;
};

}  // namespace somite::detail
