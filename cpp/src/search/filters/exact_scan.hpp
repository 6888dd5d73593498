// What the filters for packed units share.
#pragma once

#include <algorithm>
#include <limits>
#include <memory>

#include "search/exact_reranker.hpp"

namespace somite::detail {

class Executor;
class Filter;

/// The `k` nearest units so far, as a max-heap in the caller's memory.
class NearestUnits {
 public:
  using Entry = ExactReranker::Entry;

  NearestUnits(Entry* entries, Index k) : entries_(entries), k_(k) {
    std::fill_n(entries, k, Entry{std::numeric_limits<double>::infinity(), 0});
  }

  /// Returns the largest distance that can still be among them.
  [[nodiscard]] double get_limit() const { return entries_[0].first; }

  void add_unit(double distance, Index unit) {
    if (!(Entry{distance, unit} < entries_[0])) return;
    std::pop_heap(entries_, entries_ + k_);
    entries_[k_ - 1] = {distance, unit};
    std::push_heap(entries_, entries_ + k_);
  }

  /// Writes them as row `i` of `out`.
  void write_row(const Selection& rows, Index i, const Matches& out) {
    if (get_limit() == std::numeric_limits<double>::infinity()) throw_distance_overflow(rows, i);
    std::sort_heap(entries_, entries_ + k_);
    for (Index j = 0; j < k_; ++j) {
      out.units[(i * k_) + j] = entries_[j].second;
      if (out.distances != nullptr) out.distances[(i * k_) + j] = entries_[j].first;
    }
  }

 private:
  Entry* entries_;
  Index k_;
};

/// For a codebook whose own metric is Tanimoto. `exact_scan` gets the rows that it cannot resolve.
std::unique_ptr<const Filter> create_tanimoto_filter(const PreparedCodebook& codebook,
                                                     std::unique_ptr<const Filter> exact_scan,
                                                     Executor& executor);
/// Returns `exact_scan`, unless the codebook's layers are Euclidean and Manhattan ones.
std::unique_ptr<const Filter> create_layer_filter(const PreparedCodebook& codebook,
                                                  std::unique_ptr<const Filter> exact_scan,
                                                  Executor& executor);
/// For a codebook whose own metric is DTW.
std::unique_ptr<const Filter> create_warping_filter(const PreparedCodebook& codebook);

}  // namespace somite::detail
