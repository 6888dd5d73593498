// Brute-force float64 implementations of the formulas, independent of the library's code.
#pragma once

#include <somite/somite.hpp>
#include <span>
#include <vector>

#include "samples.hpp"

namespace reference {

using samples::Index;
using samples::Table;

somite::Position compute_position(const somite::Grid& grid, Index unit);
double compute_grid_distance(const somite::Grid& grid, Index a, Index b);
bool is_adjacent(const somite::Grid& grid, Index a, Index b);

/// `scale` has one multiplier per column, or is empty. Returns NaN for a row without an observed
/// value.
double compute_distance(std::span<const double> row, std::span<const double> unit,
                        somite::Metric metric, std::span<const double> scale = {});

/// Returns the `k` nearest units in ascending order of distance, then of index.
std::vector<somite::Match> find_nearest(std::span<const double> row, const Table& codebook, Index k,
                                        somite::Metric metric, std::span<const double> scale = {});

// Both rules start from `options.start.codebook`, and require an explicit length, radius and rate.
// `weights` has one value per row, or is empty.

Table train_batch(const Table& data, const somite::Options& options,
                  std::span<const double> weights = {});
/// Cycles through the rows in order for `options.steps` steps.
Table train_online(const Table& data, const somite::Options& options,
                   std::span<const double> weights = {});

}  // namespace reference
