// Chooses which filters a search runs. A plan affects the time of a search, never its result.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <functional>

#include "metric/prepared_codebook.hpp"

namespace somite::detail {

/// With fewer rows, a query block is mostly empty and building a filter is not cost-effective.
constexpr Index min_batch_row_count = 6;
/// A query block keeps its lowest scores sorted by insertion, which is fast only for a small `k`.
constexpr Index max_query_block_k = 48;
/// The 8-bit filter bounds the `k`-th distance by one of `group_size` minima, which is tight only
/// for a small `k`.
constexpr Index max_int8_k = 4;
/// The filters of a fitted map are built for at least this number of rows.
constexpr Index amortization_row_count = 30000;
/// A search of at least this number of dense rows first looks for `RowPatterns` in a sample.
constexpr Index min_sampled_row_count = 256;
/// The sizes of the projections: each twice the previous, and a multiple of a register tile's rows.
constexpr std::array<Index, 4> axis_counts{12, 24, 48, 96};

enum class FilterKind : std::uint8_t {
  none,
  sparse_dot,
  int8,
  minimal_quantized,
  quantized,
  dense_scan,
  masked_angular,
  exact_scan
};
constexpr std::size_t filter_kind_count = 8;

/// What a `QuantizedFilter` builds in addition to the quantized codebook of all columns. The
/// alignment lets Clang access it atomically without libatomic.
struct alignas(4) QuantizedLayout {
  std::int16_t max_axis_count = 0;  ///< The largest projection.
  bool has_tiles = false;
  bool is_final = false;  ///< False for `minimal_quantized`, which serves until more rows come.
  bool operator==(const QuantizedLayout&) const = default;
};

struct SearchPlan {
  [[nodiscard]] FilterKind get_filter_after_int8() const {
    return filters[filters[0] == FilterKind::int8 ? 1 : 0];
  }

  std::array<FilterKind, 4> filters{};  ///< In order; then comes an exhaustive search.
  QuantizedLayout layout{};
  Index axis_count = 0;  ///< The projection that the quantized filter tries first, or 0.
  bool use_tiles = false;
  bool merges_repeats = false;    ///< Equal rows of a block are searched once.
  bool omits_full_level = false;  ///< The quantized filter has only projections.
  /// With more candidates per row than this, the 8-bit filter is slower than the next one.
  float int8_candidate_budget = 0;
};

struct alignas(2) RowPatterns {
  bool has_repeats = false;
  bool is_mostly_incomplete = false;  ///< Most rows have a missing value.
};

struct Workload {
  const PreparedCodebook& codebook;
  bool has_transform = false;  ///< See `AffineTransform::is_valid`.
  bool is_sparse = false;      ///< The rows are searched by their non-zeros.
  Index row_count = 0;
  Index epoch_row_count = 0;  ///< If positive, the codebook is replaced after this number of rows.
};

/// Run-time feedback from the searches of one codebook, shared by all threads.
struct SearchStatistics {
  /// A projection left too many candidates for a row. Returns the axis count to try next.
  Index record_overflow(Index axis_count) { return fastest_axis_count = 2 * axis_count; }
  /// A tiled scan scored this fraction of the units. Returns whether to continue with tiles.
  bool record_tile_scan(double scored_fraction, double overhead_fraction = 0) {
    if (scored_fraction > std::min(0.8, 0.95 - overhead_fraction)) are_tiles_effective = false;
    return are_tiles_effective;
  }
  /// Rows needed a filter that is not built. Returns whether it is time to build it.
  bool record_unfiltered_rows(Index count) {
    return count >= min_batch_row_count || (unfiltered_row_count += count) > 32;
  }

  std::atomic<Index> unfiltered_row_count = 0;
  std::atomic<Index> row_count = 0;           ///< Dense rows, counted up to the amortization count.
  std::atomic<QuantizedLayout> layout;        ///< Set when the final layout is built.
  std::atomic<Index> fastest_axis_count = 0;  ///< 0 if unknown; above the layout's for none.
  std::atomic<bool> are_tiles_effective = true;
  std::atomic<RowPatterns> row_patterns;   ///< Of the latest search that was sampled.
  std::atomic<double> quantized_cost = 0;  ///< Per row, at `fastest_axis_count`; 0 if unknown.
  std::atomic<bool> is_int8_effective = true;
  Index previous_axis_count = 0;  ///< `fastest_axis_count` of the previous epoch's codebook.
  bool was_int8_fastest = false;  ///< In a previous epoch, so that nothing else is worth building.
};

/// Returns whether the 8-bit filter exists on this CPU, and can be the fastest for this shape.
bool supports_int8(const PreparedCodebook& codebook);

SearchPlan plan_search(const Workload& workload, const SearchStatistics& statistics);

/// The work that one level of the quantized filter did for a sample of rows.
struct LevelTrial {
  Index row_count, reranked_count, overflow_count;
  double tile_fraction;  ///< The fraction of the tiles that an average row cannot exclude.
};

/// Sets `fastest_axis_count` and `quantized_cost`. `run_trial(axis_count)` searches a sample.
void find_fastest_level(const PreparedCodebook& codebook, QuantizedLayout layout,
                        bool has_full_level, const std::function<LevelTrial(Index)>& run_trial,
                        SearchStatistics& statistics);

}  // namespace somite::detail
