// Exact distances from one row to panels of units, with one unit in each lane.
//
// Every sum runs over the columns in order, without fused multiply-adds, so all instruction sets
// give the same bits. No result is NaN: an overflow gives infinity.
#pragma once

#include "kernels/panel_arguments.hpp"
#include "kernels/simd.hpp"
#include "kernels/tanimoto_scan.hpp"

namespace somite::detail {
namespace {

using Doubles = Vector<double>;
using PanelVectors = std::array<Doubles, 4>;
constexpr Index double_panel_width = 4 * width_of<double>;

// NOLINTNEXTLINE(misc-redundant-expression): `std::isnan` may be emitted as an external symbol.
SOMITE_INLINE bool is_missing(double value) { return value != value; }

/// Folds the panel's `entries.columns` by `total = add(total, units, entry index, vector index)`.
template <class Add>
SOMITE_INLINE PanelVectors fold_columns(const double* panel, ColumnValues entries, const Add& add) {
  PanelVectors totals;
  SOMITE_UNROLL for (Doubles& total : totals) total = Doubles(0.0);
  for (Index n = 0; n < entries.count; ++n) {
    const double* const column = panel + (entries.columns[n] * double_panel_width);
    SOMITE_UNROLL for (Index v = 0; v < 4; ++v) {
      totals[v] = add(totals[v], load(column + (v * width_of<double>)), n, v);
    }
  }
  return totals;
}

template <PanelDistance distance>
SOMITE_INLINE PanelVectors reduce_differences(const double* panel, const LayerRow& row) {
  PanelVectors totals =
      fold_columns(panel, row.observed, [&](Doubles total, Doubles units, Index n, Index) {
        const Doubles difference = (row.observed.values[n] - units) * row.scale[n];
        if constexpr (distance == PanelDistance::squared_l2) return total + difference * difference;
        if constexpr (distance == PanelDistance::l1) return total + xsimd::abs(difference);
        return xsimd::max(total, xsimd::abs(difference));
      });
  SOMITE_UNROLL for (Doubles& total : totals) total *= row.missing_factor;
  return totals;
}

/// Returns one minus the similarity. `squared_norms` may be null.
template <PanelDistance distance>
SOMITE_INLINE PanelVectors compute_dissimilarities(const double* panel, const LayerRow& row,
                                                   const double* squared_norms) {
  [[maybe_unused]] PanelVectors first;
  [[maybe_unused]] PanelVectors mean;
  if constexpr (distance == PanelDistance::correlation) {
    // Summing relative to the first value makes a constant unit exactly 0.
    first = fold_columns(panel, {row.observed.columns, nullptr, 1},
                         [](Doubles, Doubles units, Index, Index) { return units; });
    mean = fold_columns(panel, row.observed, [&](Doubles total, Doubles units, Index n, Index v) {
      return total + ((units - first[v]) * row.observed.values[n]);
    });
  }
  const auto center = [&](Doubles units, [[maybe_unused]] Index v) {
    if constexpr (distance == PanelDistance::correlation) return units - first[v] - mean[v];
    return units;
  };
  PanelVectors squares;
  if (squared_norms != nullptr) {
    SOMITE_UNROLL for (Index v = 0; v < 4; ++v) {
      squares[v] = load(squared_norms + (v * width_of<double>));
    }
  } else {
    squares =
        fold_columns(panel, row.observed, [&](Doubles total, Doubles units, Index n, Index v) {
          const Doubles value = center(units, v) * row.scale[n];
          return total + (value * value);
        });
  }
  PanelVectors results =
      fold_columns(panel, row.products, [&](Doubles total, Doubles units, Index n, Index v) {
        return total + (center(units, v) * row.products.values[n]);
      });
  SOMITE_UNROLL for (Index v = 0; v < 4; ++v) {
    constexpr bool is_tanimoto = distance == PanelDistance::tanimoto;
    const Doubles denominator = is_tanimoto ? row.squared_norm + squares[v] - results[v]
                                            : xsimd::sqrt(row.squared_norm * squares[v]);
    // Two zero vectors are equal under Tanimoto. An angle to a zero vector counts as a right one.
    const Doubles result =
        xsimd::select(denominator == 0.0, Doubles(is_tanimoto ? 0.0 : 1.0),
                      xsimd::max(1.0 - (results[v] / denominator), Doubles(0.0)));
    results[v] = xsimd::select(denominator < infinity<double>, result, Doubles(infinity<double>));
  }
  return results;
}

/// Writes the DTW distances of half a panel of units, whose columns are `stride` apart. Two vectors
/// hide the latency of the recurrence. A missing value matches anything at no cost.
void compute_warped_distances(const LayerRow& row, const double* units, Index stride, Index window,
                              double* scratch, double* out) {
  constexpr Index step = width_of<double>;
  const auto [columns, values, length] = row.observed;
  const Doubles unreachable(infinity<double>);
  // `scratch` is one row of the cost matrix, which each step overwrites within its band.
  for (Index j = 0; j < 2 * length; ++j) unreachable.store_unaligned(scratch + (j * step));
  std::array<Doubles, 2> left{unreachable, unreachable};
  for (Index i = 0; i < length; ++i) {
    const bool is_observed = !is_missing(values[i]);
    const Doubles value(is_observed ? values[i] : 0);
    const Doubles scale(is_observed ? row.scale[0] : 0);
    const Index first = i > window ? i - window : 0;
    const Index end = min_index(i + window + 1, length);
    std::array<Doubles, 2> diagonal;
    SOMITE_UNROLL for (Index v = 0; v < 2; ++v) {
      left[v] = unreachable;
      diagonal[v] = first > 0 ? load(scratch + (((2 * (first - 1)) + v) * step))
                              : Doubles(i == 0 ? 0 : infinity<double>);
    }
    for (Index j = first; j < end; ++j) {
      const double* const column = units + (columns[j] * stride);
      SOMITE_UNROLL for (Index v = 0; v < 2; ++v) {
        double* const cost = scratch + (((2 * j) + v) * step);
        const Doubles above = load(cost);
        const Doubles difference = (value - load(column + (v * step))) * scale;
        left[v] = (difference * difference) + xsimd::min(xsimd::min(above, diagonal[v]), left[v]);
        diagonal[v] = above;
        left[v].store_unaligned(cost);
      }
    }
  }
  SOMITE_UNROLL for (Index v = 0; v < 2; ++v) {
    xsimd::sqrt(left[v] * row.missing_factor).store_unaligned(out + (v * step));
  }
}

/// Writes LB_Keogh for one panel, from the units' extremes within the window. A path has a term at
/// least as large for each value, in the same order, and rounding is monotonic. So the bound also
/// holds for the computed distances.
void compute_warping_bounds(const LayerRow& row, const double* lower, const double* upper,
                            double* out) {
  const PanelVectors totals =
      fold_columns(lower, row.observed, [&](Doubles total, Doubles min, Index n, Index v) {
        if (is_missing(row.observed.values[n])) return total;
        const Doubles value(row.observed.values[n]);
        const Doubles max =
            load(upper + (row.observed.columns[n] * double_panel_width) + (v * width_of<double>));
        const Doubles difference = (value - xsimd::min(xsimd::max(value, min), max)) * row.scale[0];
        return total + (difference * difference);
      });
  SOMITE_UNROLL for (Index v = 0; v < 4; ++v) {
    xsimd::sqrt(totals[v] * row.missing_factor).store_unaligned(out + (v * width_of<double>));
  }
}

template <PanelDistance distance>
void add_distances(const PanelArguments& arguments) {
  const LayerRow row = *arguments.row;
  for (Index p = 0; p < arguments.panel_count; ++p) {
    const double* const panel = arguments.units + (p * arguments.panel_stride);
    PanelVectors results;
    if constexpr (distance == PanelDistance::dtw) {
      alignas(64) std::array<double, double_panel_width> values;
      for (Index first = 0; first < double_panel_width; first += double_panel_width / 2) {
        compute_warped_distances(row, panel + first, double_panel_width, arguments.window,
                                 arguments.scratch, &values[first]);
      }
      for (Index v = 0; v < 4; ++v) results[v] = load(&values[v * width_of<double>]);
    } else if constexpr (distance >= PanelDistance::tanimoto) {
      const double* const norms = arguments.squared_norms;
      results = compute_dissimilarities<distance>(
          panel, row, norms != nullptr ? norms + (p * double_panel_width) : nullptr);
    } else {
      results = reduce_differences<distance>(panel, row);
    }
    SOMITE_UNROLL for (Index v = 0; v < 4; ++v) {
      double* const out = arguments.out + (p * double_panel_width) + (v * width_of<double>);
      (load(out) + (results[v] * arguments.factor)).store_unaligned(out);
    }
  }
}

void add_panel_distances(const PanelArguments& arguments) {
  using enum PanelDistance;
  static constexpr std::array functions{add_distances<squared_l2>, add_distances<l1>,
                                        add_distances<l_infinity>, add_distances<tanimoto>,
                                        add_distances<cosine>,     add_distances<correlation>,
                                        add_distances<dtw>};
  functions[static_cast<std::size_t>(arguments.distance)](arguments);
}

void move_panel(double* panel, Index columns, const double* rates, const double* target) {
  for (Index c = 0; c < columns; ++c, panel += double_panel_width) {
    if (is_missing(target[c])) continue;
    SOMITE_UNROLL for (Index i = 0; i < double_panel_width; i += width_of<double>) {
      const Doubles units = load(panel + i);
      (units + (load(rates + i) * (target[c] - units))).store_unaligned(panel + i);
    }
  }
}

constexpr PanelKernels panel_kernels{
    add_panel_distances, compute_warped_distances, compute_warping_bounds, move_panel,
    score_tanimoto,      find_nonzeros<float>,     find_nonzeros<double>};

}  // namespace
}  // namespace somite::detail
