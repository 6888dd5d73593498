// The filter for complete rows under a squared distance: exact products of 16-bit coordinates,
// first of a projection if the plan has one, then of all columns.
#include <algorithm>
#include <numeric>

#include "search/scratch.hpp"

namespace somite::detail {
namespace {

enum class Outcome : std::uint8_t { resolved, too_many_candidates, unquantizable };

/// A tiled search of one row has a fixed latency, which equals about this number of products.
constexpr Index min_tiled_pair_count = 16384;

/// Returns the groups of the tiles that may contain the winner of row `i`, which is quantized in
/// `words`. The tile with the nearest center sets the limit. Overwrites `scores`.
IndexList select_row_groups(const QuantizedCodebook& level, const Query& query, Index i,
                            const std::int32_t* words, float* scores, SearchScratch& scratch) {
  const Kernels& kernels = get_kernels();
  const QuantizedCodebookView& view = level.view;
  const Index group_count = ceil_div(view.units.count, group_size);
  std::int32_t* const groups = scratch.quantized.row_groups.reserve(2 * group_count);
  Index count = 0;
  const auto append_groups = [&](Index tile) {
    const Index end = std::min((tile + 1) * view.groups_per_tile, group_count);
    for (Index group = tile * view.groups_per_tile; group < end; ++group)
      groups[count++] = static_cast<std::int32_t>(group);
  };
  const Index center_count = round_up(view.centers.count, group_size);
  const float center_score =
      kernels.score_row(view, view.centers, nullptr, center_count / group_size, words, scores);
  append_groups(scratch.selector.select(scores, center_count, center_score)[0]);
  float* const tile_scores = scores + center_count;
  const float score = kernels.score_row(view, view.units, groups, count, words, tile_scores);
  float limit = 0;
  if (level.axis_count == 0) {
    limit = kernels.get_limit_from_score(view, words, score);
  } else {
    const CandidateReranker reranker(query.index.units(), *level.transform, query.block);
    const Index index = scratch.selector.select(tile_scores, count * group_size, score)[0];
    const auto entry =
        reranker.compute_entry(i, level.unit_order[(groups[0] * group_size) + index]);
    limit = kernels.get_limit_from_distance(view, words,
                                            reranker.get_upper_bound(entry.squared_distance));
  }
  count = 0;
  std::int32_t* const tiles = groups + group_count;
  for (const Index tile :
       IndexList(tiles, kernels.select_row_tiles(view, words, scores, limit, tiles)))
    append_groups(tile);
  return {groups, groups + count};
}

/// Scores the units for row `i`, with one unit in each lane.
Outcome search_single_row(const QuantizedCodebook& level, const Query& query, Index i,
                          SearchScratch& scratch) {
  const Kernels& kernels = get_kernels();
  const QuantizedCodebookView& view = level.view;
  const PreparedCodebook& codebook = query.index.units();
  const Index max_count = get_max_candidate_count(level, query.out.k);
  std::int32_t* const words =
      scratch.quantized.query_blocks.reserve((view.pair_count + extra_word_count) * kernels.lanes);
  if (query.block.has_zero_norm(i) ||
      !scratch.quantized.embedder.embed_row(level, query.block, i, words))
    return Outcome::unquantizable;
  float* const scores = scratch.scores.reserve(round_up(codebook.count(), max_lanes));
  const bool uses_tiles = query.plan.use_tiles && query.out.k == 1 &&
                          view.units.count * view.pair_count >= min_tiled_pair_count &&
                          view.centers.count > 0 && !level.transform->has_distant_units();
  const IndexList groups =
      uses_tiles ? select_row_groups(level, query, i, words, scores, scratch) : IndexList{};
  const Index group_count =
      uses_tiles ? std::ssize(groups) : ceil_div(view.units.count, group_size);
  const float min_score =
      kernels.score_row(view, view.units, groups.data(), group_count, words, scores);
  const auto get_unit = [&](Index index) {
    return level
        .unit_order[uses_tiles ? (groups[index / group_size] * group_size) + (index % group_size)
                               : index];
  };
  const auto select = [&](float limit) {
    return scratch.selector.select(scores, group_count * group_size, limit);
  };
  const float kth_score =
      query.out.k == 1 ? min_score : scratch.selector.find_kth_lowest(scores, query.out.k);
  if (level.axis_count == 0) {
    const float limit = kernels.get_limit_from_score(view, words, kth_score);
    const IndexList candidates = select(limit);
    for (std::int32_t& index : candidates) index = get_unit(index);
    if (level.needs_distant_units(limit, [&] { return candidates; })) return Outcome::unquantizable;
    // Without the dense scan, an unresolved row would be compared with every unit.
    if (std::ssize(candidates) > max_count &&
        query.index.find_filter(FilterKind::dense_scan) != nullptr)
      return Outcome::too_many_candidates;
    scratch.reranker.rerank(query.block, i, codebook.columns(), candidates, query.out);
    return Outcome::resolved;
  }
  // As in a query block, the distances to the initial candidates set the limit for the others.
  const CandidateReranker reranker(codebook, *level.transform, query.block);
  CandidateReranker::Entry* const first = scratch.quantized.entries.reserve(codebook.count());
  CandidateReranker::Entry* end = first;
  float max_distance = 0;
  for (const Index index : select(kth_score)) {
    *end = reranker.compute_entry(i, get_unit(index));
    max_distance = std::max(max_distance, reranker.get_upper_bound(end++->squared_distance));
  }
  const float limit = kernels.get_limit_from_distance(view, words, max_distance);
  const IndexList candidates = select(limit);
  if (level.needs_distant_units(limit, [&] { return candidates; })) return Outcome::unquantizable;
  if (std::ssize(candidates) > max_count) return Outcome::too_many_candidates;
  CandidateReranker::Entry* const others = end;
  for (const Index index : candidates) {
    if (scores[index] > kth_score) *end++ = {0, get_unit(index)};
  }
  reranker.compute_distances(i, {others, end});
  reranker.rerank(i, {first, end}, scratch.reranker, query.out);
  return Outcome::resolved;
}

class QuantizedFilter final : public Filter {
 public:
  QuantizedFilter(const SearchIndex& index, const SearchPlan& plan, Executor& executor)
      : index_(index),
        layout_(plan.layout),
        levels_(index.units(), index.transform(), plan.layout, plan.omits_full_level, executor) {}

  IndexList resolve_rows(const Query& query, IndexList rows,
                         SearchScratch& scratch) const override {
    const QuantizedCodebook& full_level = levels_.get_level(0);
    const QuantizedCodebook* first_level = &levels_.get_level(query.plan.axis_count);
    if (std::ssize(rows) < min_batch_row_count || query.out.k > max_query_block_k) {
      const auto try_resolve = [&](Index i) {
        Outcome outcome = search_single_row(*first_level, query, i, scratch);
        if (outcome == Outcome::too_many_candidates && first_level != &full_level) {
          first_level =
              &levels_.get_level(index_.statistics().record_overflow(first_level->axis_count));
          outcome = search_single_row(full_level, query, i, scratch);
        }
        return outcome == Outcome::resolved;
      };
      return {rows.begin(), std::remove_if(rows.begin(), rows.end(), try_resolve)};
    }
    // A row that one level cannot quantize skips the next level too.
    UnresolvedRows& unresolved = scratch.quantized.unresolved;
    unresolved.unquantizable.clear();
    auto end = rows.end();
    for (const QuantizedCodebook* level : {first_level, &full_level}) {
      unresolved.too_many_candidates.clear();
      search_query_blocks(*level, query, {rows.begin(), end}, scratch);
      end = std::ranges::copy(unresolved.too_many_candidates, rows.begin()).out;
      if (level == &full_level) break;
    }
    return {rows.begin(), std::ranges::copy(unresolved.unquantizable, end).out};
  }

  /// Earlier rows may have had another distribution, so tries the projections and tiles again.
  void calibrate(const Selection& rows, Index k) const override {
    constexpr Index size = 32;
    SearchStatistics& statistics = index_.statistics();
    const bool has_choice = layout_.max_axis_count > 0 || supports_int8(index_.units());
    if (has_choice && rows.count >= 16 * size && k <= max_query_block_k) {
      RowSample sample;
      for (Index i = 0; i < size; ++i)
        sample.rows.push_back(rows.row(((2 * i) + 1) * (rows.count / (2 * size))));
      SearchScratch scratch(index_, Use::query);
      const Block block = scratch.reader.read(sample.select_from(rows));
      std::vector<std::int64_t> units(size * k);
      std::array<std::int32_t, size> indices{};
      std::iota(indices.begin(), indices.end(), 0);
      const auto run_trial = [&](Index axis_count) {
        return run_level_trial(levels_.get_level(axis_count),
                               {index_, {}, block, {k, units.data()}}, indices, scratch);
      };
      find_fastest_level(index_.units(), layout_, levels_.get_level(0).axis_count == 0, run_trial,
                         statistics);
      statistics.is_int8_effective = true;
    }
    statistics.are_tiles_effective = true;
  }

 private:
  const SearchIndex& index_;
  QuantizedLayout layout_;
  QuantizedCodebookSet levels_;
};

}  // namespace

std::unique_ptr<const Filter> create_quantized_filter(const SearchIndex& index,
                                                      const SearchPlan& plan, Executor& executor) {
  auto filter = std::make_unique<QuantizedFilter>(index, plan, executor);
  if (plan.layout.is_final) index.statistics().layout = plan.layout;
  return filter;
}

std::unique_ptr<const Filter> create_minimal_quantized_filter(const SearchIndex& index,
                                                              const SearchPlan& /*plan*/,
                                                              Executor& executor) {
  return std::make_unique<QuantizedFilter>(index, SearchPlan{}, executor);
}

}  // namespace somite::detail
