// The float64 distance that defines the winner.
//
// Sums are taken in the order of NumPy's pairwise sum, and without fused multiply-adds. So every
// instruction set gives the same bits, and they are those of `(((x - w) * s) ** 2).sum()`.
#pragma once

#include "kernels/simd.hpp"

namespace somite::detail {
namespace {

template <Reduction reduction, bool is_masked, class V>
SOMITE_INLINE V compute_term(const V& row, const V& unit, const V& scale) {
  const V difference = (row - unit) * scale;
  V term = reduction == Reduction::squared_l2 ? difference * difference : xsimd::abs(difference);
  if constexpr (is_masked)
    term = xsimd::select(row == row, term, V(0.0));  // NOLINT(misc-redundant-expression)
  return term;
}

template <Reduction reduction, class V>
SOMITE_INLINE V combine(const V& a, const V& b) {
  if constexpr (reduction == Reduction::l_infinity) return xsimd::select(a > b, a, b);
  return a + b;
}

template <Reduction reduction, bool is_masked, class Row, class Unit>
double reduce(const void* row_values, const void* unit_values, const double* scale, Index columns) {
  const auto* row = static_cast<const Row*>(row_values);
  const auto* unit = static_cast<const Unit*>(unit_values);
  if (columns > 128) {
    constexpr auto recurse = reduce<reduction, is_masked, Row, Unit>;
    const Index half = columns / 16 * 8;
    const double left = recurse(row, unit, scale, half);
    return combine<reduction>(left, recurse(row + half, unit + half, scale + half, columns - half));
  }
  double total = 0;
  Index c = 0;
  if (columns >= 8) {
    constexpr Index step = width_of<double>;
    std::array<Vector<double>, 8 / step> totals;
    SOMITE_UNROLL for (auto& part : totals) part = Vector<double>(0.0);
    for (; c + 8 <= columns; c += 8) {
      SOMITE_UNROLL for (Index v = 0; v < 8 / step; ++v) {
        const Index j = c + (v * step);
        const auto term = compute_term<reduction, is_masked>(
            load_as<double>(row + j), load_as<double>(unit + j), load(scale + j));
        totals[v] = combine<reduction>(totals[v], term);
      }
    }
    alignas(64) std::array<double, 8> parts;
    SOMITE_UNROLL for (Index v = 0; v < 8 / step; ++v) totals[v].store_aligned(&parts[v * step]);
    const auto combine_four = [&](Index i) {
      return combine<reduction>(combine<reduction>(parts[i], parts[i + 1]),
                                combine<reduction>(parts[i + 2], parts[i + 3]));
    };
    total = combine<reduction>(combine_four(0), combine_four(4));
  }
  for (; c < columns; ++c)
    total = combine<reduction>(
        total, compute_term<reduction, is_masked, double>(row[c], unit[c], scale[c]));
  return total;
}

template <Reduction reduction, class Row, class Unit>
ExactReduction select_masking(bool is_masked) {
  return is_masked ? reduce<reduction, true, Row, Unit> : reduce<reduction, false, Row, Unit>;
}

ExactReduction get_exact_reduction(Reduction reduction, bool row_is_f64, bool unit_is_f64,
                                   bool has_missing) {
  return dispatch_reduction(reduction, [&]<Reduction selected>() -> ExactReduction {
    if constexpr (selected != Reduction::dot) {
      constexpr std::array selectors{
          select_masking<selected, float, float>, select_masking<selected, float, double>,
          select_masking<selected, double, float>, select_masking<selected, double, double>};
      return selectors[(row_is_f64 ? 2 : 0) + (unit_is_f64 ? 1 : 0)](has_missing);
    }
    return nullptr;
  });
}

using PanelTotals = std::array<Vector<double>, 4>;

/// As `reduce` over `count` columns from `first` on, with one unit in each lane.
template <Reduction reduction>
PanelTotals reduce_panel(const PanelDistances& p, Index first, Index count) {
  using V = Vector<double>;
  const auto merge = [](PanelTotals left, const PanelTotals& right) SOMITE_INLINE_LAMBDA {
    SOMITE_UNROLL for (Index v = 0; v < 4; ++v) left[v] = combine<reduction>(left[v], right[v]);
    return left;
  };
  if (count > 128) {
    const Index half = count / 16 * 8;
    const PanelTotals left = reduce_panel<reduction>(p, first, half);
    return merge(left, reduce_panel<reduction>(p, first + half, count - half));
  }
  const auto compute_terms = [&](Index c) SOMITE_INLINE_LAMBDA {
    PanelTotals terms;
    SOMITE_UNROLL for (Index v = 0; v < 4; ++v) {
      const V unit = load(p.units + (((4 * c) + v) * width_of<double>));
      terms[v] = compute_term<reduction, false>(V(p.row[c]), unit, V(p.scale[c]));
    }
    return terms;
  };
  const Index end = first + (count / 8 * 8);
  const auto add_pair = [&](Index start) SOMITE_INLINE_LAMBDA {
    PanelTotals left = compute_terms(start), right = compute_terms(start + 1);
    for (Index c = start + 8; c < end; c += 8) {
      left = merge(left, compute_terms(c));
      right = merge(right, compute_terms(c + 1));
    }
    return merge(left, right);
  };
  PanelTotals totals{V(0.0), V(0.0), V(0.0), V(0.0)};
  for (Index start = first; start < min_index(end, first + 8); start += 4)
    totals = merge(totals, merge(add_pair(start), add_pair(start + 2)));
  for (Index c = end; c < first + count; ++c) totals = merge(totals, compute_terms(c));
  return totals;
}

bool compute_panel_distances(const PanelDistances& p, double* out) {
  constexpr std::array reducers{reduce_panel<Reduction::squared_l2>, reduce_panel<Reduction::l1>,
                                reduce_panel<Reduction::l_infinity>};
  Vector<double> largest(0.0);
  for (const Vector<double>& total :
       reducers[static_cast<std::size_t>(p.reduction)](p, 0, p.columns)) {
    largest = xsimd::max(largest, total);
    ((p.takes_root ? xsimd::sqrt(total) : total) * p.factor).store_unaligned(out);
    out += width_of<double>;
  }
  return !xsimd::any(largest == infinity<double>);
}

}  // namespace
}  // namespace somite::detail
