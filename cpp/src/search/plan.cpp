// Costs in this file are CPU cycles, as measured on AVX2.
#include "search/plan.hpp"

#include <algorithm>
#include <cmath>

namespace somite::detail {
namespace {

/// Of `count` products of floats or of pairs. AVX-512 computes nearly twice as many per cycle.
double estimate_product_cost(double count) { return count / (get_kernels().lanes > 16 ? 24 : 13); }

/// Per row, without tiles.
double estimate_scan_cost(const PreparedCodebook& codebook, Index dimension_count) {
  return estimate_product_cost(
      static_cast<double>(codebook.count() * (ceil_div(dimension_count, 2) + 3)));
}

/// Per candidate of `CandidateReranker`.
double estimate_rerank_cost(const PreparedCodebook& codebook) {
  return 60 + (0.25 * static_cast<double>(codebook.columns()));
}

/// Returns the number of candidates per row at which the 8-bit filter costs `quantized_cost`, or 0
/// if it usually has more.
float get_int8_candidate_budget(const PreparedCodebook& codebook, double quantized_cost) {
  const double products = static_cast<double>(codebook.columns()) / 2 / get_kernels().int8.speedup;
  const double scan_cost =
      estimate_product_cost(static_cast<double>(codebook.count()) * (products + 6));
  const double budget = (quantized_cost - scan_cost) / estimate_rerank_cost(codebook);
  return budget >= 2 ? static_cast<float>(budget) : 0;
}

/// Building may take a quarter of the time of a search without tiles or projections.
QuantizedLayout fit_layout_to_budget(const PreparedCodebook& codebook, Index row_count,
                                     Index max_axis_count) {
  const auto units = static_cast<double>(codebook.count());
  const auto columns = static_cast<double>(codebook.columns());
  const double budget = static_cast<double>(row_count) * units * (columns + 12) / 26 / 4;
  const double tile_cost = units * (600 + (8 * std::min(columns, 128.0)));
  QuantizedLayout layout{.has_tiles = units >= 256 && tile_cost < budget, .is_final = true};
  if (units * columns < 32768) return layout;
  for (const Index axis_count : axis_counts) {
    const auto axes = static_cast<double>(axis_count);
    const double cost = columns * axes * (200 + (3 * axes) + (units / 7));
    if (axis_count <= max_axis_count && 5 * axes <= 2 * columns && 4 * axes <= units &&
        cost < budget)
      layout.max_axis_count = static_cast<std::int16_t>(axis_count);
  }
  return layout;
}

QuantizedLayout choose_layout(const Workload& workload, const SearchStatistics& statistics) {
  if (const QuantizedLayout built = statistics.layout; built.is_final) return built;
  const PreparedCodebook& codebook = workload.codebook;
  if (statistics.was_int8_fastest) return {};
  // A codebook's effective dimension grows in training, so an epoch may need the next projection.
  if (workload.epoch_row_count > 0)
    return fit_layout_to_budget(codebook, workload.epoch_row_count,
                                2 * statistics.previous_axis_count);
  // Use the minimal layout until the rows searched so far would have amortized the final one.
  const Index row_count = statistics.row_count;
  const QuantizedLayout layout = fit_layout_to_budget(
      codebook, std::max(row_count, amortization_row_count), axis_counts.back());
  const bool is_amortized =
      row_count >= amortization_row_count ||
      fit_layout_to_budget(codebook, 4 * row_count, axis_counts.back()) == layout;
  return is_amortized ? layout : QuantizedLayout{};
}

}  // namespace

bool supports_int8(const PreparedCodebook& codebook) {
  // Up to 65,536 columns, a product fits 32 bits.
  return codebook.columns() >= 48 && codebook.columns() <= 65536 && codebook.count() >= 32 &&
         codebook.count() * codebook.columns() >= 32768 &&
         get_kernels().int8.multiply_block != nullptr;
}

SearchPlan plan_search(const Workload& workload, const SearchStatistics& statistics) {
  if (!workload.codebook.space().traits.reduction) return {.filters = {FilterKind::exact_scan}};
  if (workload.is_sparse) return {.filters = {FilterKind::sparse_dot}};
  const RowPatterns patterns =
      workload.row_count >= min_sampled_row_count ? statistics.row_patterns.load() : RowPatterns{};
  SearchPlan plan{.merges_repeats = patterns.has_repeats};
  const PreparedCodebook& codebook = workload.codebook;
  const MetricSpace& space = codebook.space();
  if (!workload.has_transform) return plan;
  std::size_t count = 0;
  if (space.reduction() == Reduction::squared_l2 && !patterns.is_mostly_incomplete) {
    plan.layout = choose_layout(workload, statistics);
    plan.use_tiles = plan.layout.has_tiles && statistics.are_tiles_effective;
    // Without a measurement, prefer a large projection: unnecessary axes cost little.
    const Index fastest = statistics.fastest_axis_count, largest = plan.layout.max_axis_count;
    // On a small map, even 12 axes leave few candidates.
    const Index initial = codebook.count() < 128 ? 12 : 48;
    if (fastest <= largest) plan.axis_count = fastest > 0 ? fastest : std::min(largest, initial);
    // Quantizing all columns costs as much as scanning them for about 800 rows.
    plan.omits_full_level = largest > 0 && codebook.columns() >= 256 &&
                            workload.epoch_row_count >= 512 && workload.epoch_row_count < 8192;
    if (statistics.is_int8_effective && supports_int8(codebook)) {
      const bool scans_all_units =
          plan.axis_count == 0 && (!plan.use_tiles || workload.row_count < min_batch_row_count);
      plan.int8_candidate_budget = get_int8_candidate_budget(
          codebook, scans_all_units ? estimate_scan_cost(codebook, codebook.columns())
                                    : statistics.quantized_cost.load());
    }
    if (plan.int8_candidate_budget > 0) plan.filters[count++] = FilterKind::int8;
    const bool uses_layout =
        plan.layout.is_final && (plan.axis_count > 0 || !plan.omits_full_level);
    plan.filters[count++] = uses_layout ? FilterKind::quantized : FilterKind::minimal_quantized;
  }
  plan.filters[count++] = FilterKind::dense_scan;
  if (workload.row_count >= min_batch_row_count && space.is_angular())
    plan.filters[count] = FilterKind::masked_angular;
  return plan;
}

void find_fastest_level(const PreparedCodebook& codebook, QuantizedLayout layout,
                        bool has_full_level, const std::function<LevelTrial(Index)>& run_trial,
                        SearchStatistics& statistics) {
  const double rerank_cost = estimate_rerank_cost(codebook);
  const auto estimate_tiled_cost = [&](Index dimension_count, const LevelTrial& trial) {
    // A query block scores the centers, and the tiles that any of its rows needs.
    const double fraction = std::min(1.0, 0.1 + (2 * trial.tile_fraction));
    return fraction * estimate_scan_cost(codebook, dimension_count);
  };
  const bool has_full_tiles = layout.has_tiles && has_full_level;
  double full_cost = (has_full_tiles ? 0.6 : 1) * estimate_scan_cost(codebook, codebook.columns());
  std::pair<double, Index> best{INFINITY, 0};
  double previous_cost = INFINITY;
  for (Index axis_count = layout.max_axis_count; axis_count >= axis_counts[0]; axis_count /= 2) {
    const LevelTrial trial = run_trial(axis_count);
    const double extra_cost =
        (trial.reranked_count * rerank_cost) + (trial.overflow_count * full_cost);
    const double cost =
        estimate_product_cost(static_cast<double>(codebook.columns() * axis_count)) +
        estimate_tiled_cost(axis_count + 1, trial) + rerank_cost + (extra_cost / trial.row_count);
    best = std::min(best, {cost, axis_count});
    if (cost > previous_cost || 2 * trial.overflow_count > trial.row_count) break;
    previous_cost = cost;
  }
  // This trial is expensive, so it runs only if it decides for or against the 8-bit filter.
  if (has_full_tiles && supports_int8(codebook) &&
      get_int8_candidate_budget(codebook, best.first) > 0)
    full_cost = estimate_tiled_cost(codebook.columns(), run_trial(0));
  best = std::min(best, {full_cost, 2 * axis_counts.back()});
  statistics.quantized_cost = best.first;
  statistics.fastest_axis_count = best.second;
}

}  // namespace somite::detail
