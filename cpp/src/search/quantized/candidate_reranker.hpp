// The stage between a projection and the `ExactReranker`: distances over all columns in the row's
// own precision. They cost a quarter of the exact ones and nearly always leave only `k` candidates.
#pragma once

#include <algorithm>
#include <array>

#include "search/exact_reranker.hpp"
#include "search/filters/affine_transform.hpp"

namespace somite::detail {

class CandidateReranker {
 public:
  struct Entry {
    float squared_distance;  ///< After the affine transform.
    std::int32_t unit;
  };

  CandidateReranker(const PreparedCodebook& codebook, const AffineTransform& transform,
                    const Block& rows)
      : units_(codebook.block()),
        rows_(rows),
        columns_(codebook.columns()),
        compute_distance_(get_kernels().get_approximate_distance(rows.f64, units_.f64)),
        factor_(rows.f64 ? static_cast<const void*>(transform.get_view<double>().factor)
                         : transform.get_view<float>().factor),
        factor_stride_(transform.has_equal_factors() ? 0 : 1),
        error_(((static_cast<float>(columns_) / 15) + 48) * 0x1p-24F) {}

  [[nodiscard]] Entry compute_entry(Index i, std::int32_t unit) const {
    Entry entry{0, unit};
    const void* const values = units_.untyped_row(unit);
    compute_distance_(rows_.untyped_row(i), &values, 1, factor_, factor_stride_, columns_,
                      &entry.squared_distance);
    return entry;
  }

  /// Sets the distances from row `i` to the units of `entries`.
  void compute_distances(Index i, std::span<Entry> entries) const {
    std::array<const void*, approximate_batch_size> units;
    std::array<float, approximate_batch_size> distances;
    while (!entries.empty()) {
      const Index count = std::min<Index>(std::ssize(entries), approximate_batch_size);
      for (Index j = 0; j < count; ++j) units[j] = units_.untyped_row(entries[j].unit);
      compute_distance_(rows_.untyped_row(i), units.data(), count, factor_, factor_stride_,
                        columns_, distances.data());
      for (Index j = 0; j < count; ++j) entries[j].squared_distance = distances[j];
      entries = entries.subspan(count);
    }
  }

  /// Bounds the exact squared distance given the approximate one, and the reverse. The constant
  /// covers underflow.
  [[nodiscard]] float get_upper_bound(float value) const {
    return (value * (1 + error_)) + 0x1p-100F;
  }

  /// Sorts the `k` lowest entries to the front.
  static void sort_nearest(std::span<Entry> entries, Index k) {
    const auto is_nearer = [](Entry a, Entry b) { return a.squared_distance < b.squared_distance; };
    if (k == 1)
      return std::iter_swap(entries.begin(), std::ranges::min_element(entries, is_nearer));
    std::partial_sort(entries.begin(), entries.begin() + k, entries.end(), is_nearer);
  }

  /// Writes the nearest units of row `i`, which are among `entries`. Excludes a unit only if it is
  /// provably further than the `k`-th, which an overflowed distance does not prove.
  void rerank(Index i, std::span<Entry> entries, ExactReranker& reranker,
              const Matches& out) const {
    sort_nearest(entries, out.k);
    const float limit = get_upper_bound(get_upper_bound(entries[out.k - 1].squared_distance));
    const auto end = std::remove_if(entries.begin() + out.k, entries.end(), [&](Entry entry) {
      return entry.squared_distance > limit && !std::isinf(entry.squared_distance);
    });
    reranker.rerank(rows_, i, columns_, std::span(entries.begin(), end), out,
                    std::mem_fn(&Entry::unit));
  }

 private:
  const Block& units_;
  const Block& rows_;
  Index columns_;
  ApproximateSquaredDistances compute_distance_;
  const void* factor_;
  Index factor_stride_;
  float error_;
};

}  // namespace somite::detail
