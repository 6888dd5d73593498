#include "search/quantized/query_block_search.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "search/scratch.hpp"

namespace somite::detail {
namespace {

class QueryBlockSearch {
 public:
  QueryBlockSearch(const QuantizedCodebook& level, const Query& query, SearchScratch& scratch)
      : level_(level),
        view_(level.view),
        codebook_(query.index.units()),
        block_(query.block),
        out_(query.out),
        memory_(scratch.quantized),
        exact_reranker_(scratch.reranker) {}

  void search(IndexList rows, bool use_tiles, SearchStatistics& statistics) {
    const Index tile_count = view_.centers.count;
    use_tiles = use_tiles && tile_count > 0;
    while (!rows.empty()) {
      reserve_scan(use_tiles);
      // Sorting needs many rows per tile, which should fit the L2 cache; without tiles, the L1.
      const Index block_count = use_tiles ? std::max(4 * tile_count, 131072 / block_size_)
                                          : std::max<Index>(4, 4096 / block_size_);
      const Index count = std::min<Index>(std::ssize(rows), block_count * lanes_);
      search_batch(rows.first(count), use_tiles);
      rerank_deferred();
      rows = rows.subspan(count);
      const auto max_group_count = static_cast<double>(ceil_div(count, lanes_) * group_count_);
      if (use_tiles && count >= 2 * tile_count)
        use_tiles = statistics.record_tile_scan(
            static_cast<double>(scan_.scored_group_count) / max_group_count,
            estimate_tile_overhead());
    }
  }

  LevelTrial run_trial(IndexList rows) {
    memory_.unresolved = {};
    const bool has_tiles = view_.centers.count > 0;
    reserve_scan(has_tiles);
    search_batch(rows, has_tiles);
    const bool was_scanned = std::ssize(memory_.unresolved.unquantizable) < std::ssize(rows);
    return {std::ssize(rows), reranked_count_, std::ssize(memory_.unresolved.too_many_candidates),
            has_tiles && was_scanned ? estimate_tile_fraction() : 1};
  }

 private:
  /// Returns the cost of scoring the centers twice and of sorting, relative to scoring all units.
  [[nodiscard]] double estimate_tile_overhead() const {
    const Index point_count = (2 * view_.centers.count) + (20 * lanes_ / (view_.pair_count + 1));
    return static_cast<double>(point_count) / static_cast<double>(view_.units.count);
  }

  /// Repeats the scan's test of tiles for each row of the last query block, ignoring rounding.
  [[nodiscard]] double estimate_tile_fraction() const {
    Index needed_count = 0;
    for (Index lane = 0; lane < lanes_; ++lane) {
      const auto squared_norm =
          std::bit_cast<float>(scan_.queries[((view_.pair_count + norm_word) * lanes_) + lane]);
      const float max_distance = std::sqrt(std::max(0.0F, scan_.limit[lane] + squared_norm));
      for (Index tile = 0; tile < view_.centers.count; ++tile) {
        if ((scan_.visited[tile / group_size] & has_scores_bit) == 0) continue;
        const float distance = max_distance + view_.tile_radii[tile];
        needed_count += static_cast<Index>(
            scan_.center_scores[(tile * lanes_) + lane] + squared_norm <= distance * distance);
      }
    }
    return static_cast<double>(needed_count) / static_cast<double>(lanes_ * view_.centers.count);
  }

  void reserve_scan(bool use_tiles) {
    const Index k = out_.k;
    const Index center_count = round_up(view_.centers.count, group_size);
    const Index slot_count = group_count_ + 1;
    scan_ = {.k = k, .uses_quads = k == 1 && view_.supports_quads};
    // A slot has a minimum too, and a mask of candidates is stored after the last slot.
    const Index slot_height = scan_.uses_quads ? quad_size : group_size;
    memory_.deferred.clear();
    scan_.top_scores = memory_.scan_floats.reserve(
        (k + 1 + center_count + (slot_count * (slot_height + 2))) * lanes_);
    scan_.limit = scan_.top_scores + (k * lanes_);
    scan_.center_scores = use_tiles ? scan_.limit + lanes_ : nullptr;
    scan_.slots = scan_.limit + ((1 + center_count) * lanes_);
    scan_.counts = memory_.scan_integers.reserve(((2 + quad_size) * lanes_) + (3 * slot_count) + 1);
    scan_.indices = scan_.counts + lanes_;
    scan_.positions = scan_.indices + lanes_;
    scan_.slot_groups = scan_.positions + (quad_size * lanes_);
    scan_.active_slots = scan_.slot_groups + slot_count;
    scan_.tiles = scan_.active_slots + slot_count;
    scan_.visited = memory_.visited.reserve(center_count / group_size);
    memory_.candidates.reserve((group_count_ * group_size) + 1);
    if (!is_projected_) return;
    memory_.initial_candidates.reserve(k * lanes_);
    memory_.entries.reserve(codebook_.count() + k);
  }

  /// Returns the number of rows that could be quantized. The nearest tile of the others is -1.
  /// With tiles the rows go to `unpacked_rows`, and otherwise to `query_blocks`.
  Index embed_rows(IndexList rows, bool use_tiles) {
    const Index count = std::ssize(rows);
    const Index block_count = ceil_div(count, lanes_);
    std::int32_t* queries =
        memory_.query_blocks.reserve((use_tiles ? 1 : block_count) * block_size_);
    memory_.unpacked_rows.reserve((block_count * block_size_) + max_lanes);
    std::int32_t* const tiles = memory_.nearest_tiles.reserve(block_count * lanes_);
    Index quantized_count = count;
    for (Index first = 0; first < count; first += lanes_) {
      const Index size = std::min(lanes_, count - first);
      const std::uint32_t failed =
          memory_.embedder.embed_query_block(level_, block_, &rows[first], size, queries);
      if (use_tiles && std::popcount(failed) < lanes_) {
        block_.prefetch(rows[first] + (2 * lanes_), lanes_);
        kernels_.find_nearest_tiles(view_, queries, tiles + first);
        unpack_rows(rows, first, queries);
      } else {
        std::fill_n(tiles + first, lanes_, 0);
      }
      if (!use_tiles) queries += block_size_;
      for (Index lane = 0; failed != 0 && lane < size; ++lane) {
        if (((failed >> lane) & 1U) == 0) continue;
        memory_.unresolved.unquantizable.push_back(rows[first + lane]);
        tiles[first + lane] = -1;
        --quantized_count;
      }
    }
    return quantized_count;
  }

  /// Moves the query block of the rows from `first` on to `unpacked_rows`. A row's index and
  /// nearest tile are its last two words, so that they need no separate permutation.
  void unpack_rows(IndexList rows, Index first, std::int32_t* queries) {
    std::int32_t* const labels = queries + block_size_ - (2 * lanes_);
    std::copy_n(&rows[first], std::min(lanes_, std::ssize(rows) - first), labels);
    std::copy_n(&memory_.nearest_tiles[first], lanes_, labels + lanes_);
    kernels_.unpack_query_block(queries, word_count_, &memory_.unpacked_rows[first * word_count_]);
  }

  /// A counting sort of the first `count` rows by nearest tile, with the unquantizable rows first.
  /// The last index is repeated to fill a query block.
  const std::int32_t* sort_by_tile(Index count) {
    // Adjacent rows often share a tile, and increments of one counter cannot overlap.
    constexpr Index ways = 4;
    const std::int32_t* const tiles = memory_.nearest_tiles.data();
    memory_.tile_starts.assign(((view_.centers.count + 2) * ways) + 1, 0);
    std::int32_t* const starts = memory_.tile_starts.data() + ways;
    std::int32_t* const sorted = memory_.sorted_rows.reserve((2 * count) + lanes_);
    std::int32_t* const ranks = sorted + count + lanes_;
    const auto get_key = [tiles](Index i) { return (tiles[i] * ways) + (i & (ways - 1)); };
    for (Index i = 0; i < count; ++i) ranks[i] = starts[get_key(i) + 1]++;
    std::partial_sum(memory_.tile_starts.begin(), memory_.tile_starts.end(),
                     memory_.tile_starts.begin());
    for (Index i = 0; i < count; ++i)
      sorted[starts[get_key(i)] + ranks[i]] = static_cast<std::int32_t>(i);
    std::fill_n(sorted + count, lanes_, sorted[count - 1]);
    return sorted;
  }

  void search_batch(IndexList rows, bool use_tiles) {
    const Index lanes = lanes_;
    const Index count = std::ssize(rows);
    const Index quantized_count = embed_rows(rows, use_tiles);
    std::int32_t* const queries = memory_.query_blocks.data();
    if (!use_tiles) {
      for (Index first = 0; first < count && quantized_count > 0; first += lanes) {
        if (quantized_count < count) {
          unpack_rows(rows, first, queries + (first * word_count_));
          continue;
        }
        scan_.queries = queries + (first * word_count_);
        // The scan uses no memory bandwidth, so prefetch the rows of the next batch.
        block_.prefetch(rows.back() + 1 + first, lanes);
        search_query_block(&rows[first], std::min(lanes, count - first));
      }
      if (quantized_count == count) return;
    }

    const std::int32_t* const unpacked = memory_.unpacked_rows.data();
    const std::int32_t* const sorted = sort_by_tile(count);
    const std::int32_t* const lane_rows = queries + block_size_ - (2 * lanes);
    scan_.queries = queries;
    scan_.nearest_tiles = lane_rows + lanes;
    for (Index first = count - quantized_count; first < count; first += lanes) {
      kernels_.gather_query_block(unpacked, sorted + first, word_count_, queries);
      // Sorted rows are no longer cached, and the scan leaves time to fetch them.
      for (Index j = first + lanes; j < std::min(first + (2 * lanes), count) && word_count_ > 8;
           ++j) {
        SOMITE_PREFETCH(unpacked + (sorted[j] * word_count_));
        SOMITE_PREFETCH(unpacked + ((sorted[j] + 1) * word_count_) - 1);
      }
      for (Index lane = 0; lane < lanes && (is_projected_ || out_.distances != nullptr); ++lane)
        block_.prefetch_row(lane_rows[lane], 768);
      search_query_block(lane_rows, std::min(lanes, count - first));
    }
  }

  /// Returns the units whose scores in `lane` are at most `limit`.
  IndexList select_candidates(Index lane, float limit) {
    std::int32_t* const units = memory_.candidates.data();
    const Index count = kernels_.list_candidates(view_, scan_, lane, limit, units);
    for (Index j = 0; j < count; ++j) units[j] = level_.unit_order[units[j]];
    return {units, units + count};
  }

  /// A projection's scores are only lower bounds on distances. So the limit is set from the
  /// distances to the initial candidates, the `k` units with the lowest scores.
  void set_limits_from_distances(const std::int32_t* rows, Index count) {
    const Index k = out_.k;
    const float* const kth_scores = scan_.top_scores + ((k - 1) * lanes_);
    kernels_.count_candidates(view_, scan_, kth_scores);
    for (Index lane = 0; lane < count; ++lane)
      codebook_.block().prefetch_row(level_.unit_order[scan_.indices[lane]], 256);
    std::array<float, max_lanes> max_distances{};
    for (Index lane = 0; lane < count; ++lane) {
      const std::int32_t* const units = k == 1 ? &level_.unit_order[scan_.indices[lane]]
                                               : select_candidates(lane, kth_scores[lane]).data();
      if (lane + 1 < count && codebook_.columns() > 192) block_.prefetch_row(rows[lane + 1], 4096);
      for (Index j = 0; j < k; ++j) {
        const CandidateReranker::Entry entry = reranker_.compute_entry(rows[lane], units[j]);
        memory_.initial_candidates[(lane * k) + j] = entry;
        max_distances[lane] =
            std::max(max_distances[lane], reranker_.get_upper_bound(entry.squared_distance));
      }
    }
    kernels_.compute_limits(view_, scan_.queries, max_distances.data(), scan_.limit);
    kernels_.extend_scan(view_, scan_);
  }

  void rerank_projected(Index lane, Index i) {
    using Entry = CandidateReranker::Entry;
    const std::span initial(&memory_.initial_candidates[lane * out_.k], out_.k);
    Entry* const first = memory_.entries.data();
    Entry* end = std::copy(initial.begin(), initial.end(), first);
    if (scan_.counts[lane] > out_.k) {
      for (const std::int32_t unit : select_candidates(lane, scan_.limit[lane])) {
        if (std::ranges::find(initial, unit, &Entry::unit) == initial.end()) *end++ = {0, unit};
      }
      reranker_.compute_distances(i, {first + out_.k, end});
    }
    reranked_count_ += end - first - out_.k;
    reranker_.rerank(i, {first, end}, exact_reranker_, out_);
  }

  /// The common case, without branches. Returns a bit for each lane that is still unresolved.
  [[nodiscard]] std::uint64_t write_sole_candidates(const std::int32_t* rows, Index count) const {
    const std::uint64_t all_lanes = (std::uint64_t{1} << count) - 1;
    if (is_projected_ || out_.distances != nullptr || out_.k > 1 ||
        block_.zero_norm_flags != nullptr || level_.transform->has_distant_units())
      return all_lanes;
    const std::int32_t* const indices = scan_.indices;
    const std::int32_t* const unit_order = level_.unit_order;
    std::int64_t* const units = out_.units;
    for (Index lane = 0; lane < count; ++lane) units[rows[lane]] = unit_order[indices[lane]];
    return scan_.ambiguous_lanes & all_lanes;
  }

  /// Row `i` is reranked later, so that it can be fetched meanwhile.
  void defer_row(std::int32_t i, IndexList candidates) {
    std::vector<std::int32_t>& deferred = memory_.deferred;
    if (deferred.size() >= 256) rerank_deferred();
    block_.prefetch_row(i, 512);
    for (const Index unit : out_.k == 1 ? candidates : IndexList{})
      codebook_.block().prefetch_row(unit, 256);
    deferred.push_back(i);
    deferred.push_back(static_cast<std::int32_t>(candidates.size()));
    deferred.insert(deferred.end(), candidates.begin(), candidates.end());
  }

  void rerank_deferred() {
    for (IndexList rest = memory_.deferred; !rest.empty(); rest = rest.subspan(2 + rest[1]))
      exact_reranker_.rerank(block_, rest[0], codebook_.columns(), rest.subspan(2, rest[1]), out_);
    memory_.deferred.clear();
  }

  void search_query_block(const std::int32_t* rows, Index count) {
    kernels_.scan_tiles(view_, scan_);
    if (is_projected_) set_limits_from_distances(rows, count);
    kernels_.count_candidates(view_, scan_, scan_.limit);
    const Index columns = codebook_.columns();
    const Index max_count = get_max_candidate_count(level_, out_.k);
    for (std::uint64_t mask = write_sole_candidates(rows, count); mask != 0; mask &= mask - 1) {
      const Index lane = std::countr_zero(mask);
      const std::int32_t i = rows[lane];
      const auto get_candidates = [&]() -> std::span<const std::int32_t> {
        if (scan_.counts[lane] == 1) return {&level_.unit_order[scan_.indices[lane]], 1};
        return select_candidates(lane, scan_.limit[lane]);
      };
      if (block_.has_zero_norm(i) ||
          level_.needs_distant_units(scan_.limit[lane], get_candidates)) {
        memory_.unresolved.unquantizable.push_back(i);
      } else if (scan_.counts[lane] == 1 && !is_projected_) {
        const Index unit = out_.units[i] = level_.unit_order[scan_.indices[lane]];
        if (out_.distances != nullptr)
          out_.distances[i] = codebook_.finalize_distance(
              codebook_.compute_reduced_distance(block_.untyped_row(i), block_.f64, unit), columns);
      } else if (scan_.counts[lane] > max_count &&
                 (!scan_.uses_quads || std::ssize(get_candidates()) > max_count)) {
        memory_.unresolved.too_many_candidates.push_back(i);
      } else if (is_projected_) {
        rerank_projected(lane, i);
      } else {
        defer_row(i, select_candidates(lane, scan_.limit[lane]));
      }
    }
  }

  const QuantizedCodebook& level_;
  const QuantizedCodebookView& view_;
  const PreparedCodebook& codebook_;
  const Block& block_;
  const Matches out_;
  QuantizedScratch& memory_;
  ExactReranker& exact_reranker_;
  const CandidateReranker reranker_{codebook_, *level_.transform, block_};
  const Kernels& kernels_ = get_kernels();
  const Index lanes_ = kernels_.lanes;
  const Index word_count_ = view_.pair_count + extra_word_count + 2;
  const Index block_size_ = word_count_ * lanes_;
  const Index group_count_ = ceil_div(codebook_.count(), group_size);
  const bool is_projected_ = level_.axis_count > 0;
  ScanState scan_;
  Index reranked_count_ = 0;
};

}  // namespace

void search_query_blocks(const QuantizedCodebook& level, const Query& query, IndexList rows,
                         SearchScratch& scratch) {
  QueryBlockSearch(level, query, scratch)
      .search(rows, query.plan.use_tiles, query.index.statistics());
}

LevelTrial run_level_trial(const QuantizedCodebook& level, const Query& query, IndexList rows,
                           SearchScratch& scratch) {
  return QueryBlockSearch(level, query, scratch).run_trial(rows);
}

}  // namespace somite::detail
