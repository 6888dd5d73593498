// The inner loops of the online rule.
#pragma once

#include "kernels/product.hpp"
#include "kernels/select.hpp"

namespace somite::detail {
namespace {

/// One minus the cosine, from the squared distance and squared norm of a unit. This form keeps its
/// precision for small angles, where a dot product would not.
template <class T>
SOMITE_INLINE Vector<T> compute_angular_distance(const FusedUpdateArguments<T>& args,
                                                 const Vector<T>& distance, const Vector<T>& square,
                                                 const Vector<T>& sum) {
  using V = Vector<T>;
  const V offset = sum * sum * args.centering_factor;
  const V norm = xsimd::sqrt(xsimd::max(square - offset, V(T{0})));
  const V norm_difference = norm - args.next_norm;
  const V product = norm * (2 * args.next_norm);
  return xsimd::select(product > T{0},
                       (distance - offset - norm_difference * norm_difference) / product, V(T{1}));
}

template <Reduction reduction, bool is_masked, bool updates, Index vectors, class T>
SOMITE_INLINE void update_and_search_panel(const FusedUpdateArguments<T>& args, Index first,
                                           RunningArgMin<T>& running) {
  using V = Vector<T>;
  constexpr Index step = width_of<T>;
  constexpr bool is_angular = reduction == Reduction::dot;
  std::array<V, vectors> rates, totals, squares, sums;
  SOMITE_UNROLL for (Index v = 0; v < vectors; ++v) {
    rates[v] = load(args.rates + first + (v * step));
    totals[v] = load(args.padding + first + (v * step));
    squares[v] = sums[v] = V(T{0});
  }
  T* line = args.units + (first * args.columns);
  for (Index c = 0; c < args.columns; ++c, line += 4 * step) {
    const V target(args.target[c]);
    const V next(args.next[c]);
    SOMITE_UNROLL for (Index v = 0; v < vectors; ++v) {
      V unit = load(line + (v * step));
      if constexpr (updates) {
        unit =
            xsimd::fma(is_masked ? rates[v] * args.target_mask[c] : rates[v], target - unit, unit);
        unit.store_unaligned(line + (v * step));
      }
      if constexpr (is_masked) unit *= args.next_mask[c];  // A missing value is stored as 0.
      totals[v] =
          add_term<is_angular ? Reduction::squared_l2 : reduction>(totals[v], next - unit, unit);
      if constexpr (is_angular) {
        squares[v] = xsimd::fma(unit, unit, squares[v]);
        sums[v] = xsimd::fma(unit, V(args.centering_direction[c]), sums[v]);
      }
    }
  }
  SOMITE_UNROLL for (Index v = 0; v < vectors; ++v) {
    if constexpr (is_angular)
      totals[v] = compute_angular_distance(args, totals[v], squares[v], sums[v]) +
                  load(args.padding + first + (v * step));
    running.update(totals[v]);
  }
}

template <Reduction reduction, bool is_masked, class T>
ArgMin<T> update_and_search_as(const FusedUpdateArguments<T> args) {
  constexpr Index step = width_of<T>;
  RunningArgMin<T> running;
  Index first = 0;
  for (; first + (2 * step) < args.count; first += 4 * step) {
    const T* const rates = args.rates + first;
    if (xsimd::any(((load(rates) | load(rates + step)) |
                    (load(rates + (2 * step)) | load(rates + (3 * step)))) != T{0})) {
      update_and_search_panel<reduction, is_masked, true, 4>(args, first, running);
    } else {
      update_and_search_panel<reduction, is_masked, false, 4>(args, first, running);
    }
  }
  if (first < args.count)
    update_and_search_panel<reduction, is_masked, true, 2>(args, first, running);
  return running.get_result();
}

template <class T>
ArgMin<T> update_and_search(const FusedUpdateArguments<T>& args) {
  return dispatch_reduction(args.reduction, [&]<Reduction reduction>() {
    return args.next_mask ? update_and_search_as<reduction, true>(args)
                          : update_and_search_as<reduction, false>(args);
  });
}

/// After w moves by a toward t, its squared distance to any u is
///   (1 - a) D(w, u) + a D(t, u) - a (1 - a) D(w, t).
template <class T>
void correct_distances(T* distances, Index stride, Index count, const T* rates,
                       const T* row_distances, Index later_count) {
  using V = Vector<T>;
  constexpr Index step = width_of<T>;
  for (Index first = 0; first < count; first += 2 * step) {
    const std::array<V, 2> rate{load(rates + first), load(rates + first + step)};
    if (xsimd::none((rate[0] | rate[1]) != T{0})) continue;
    const std::array<V, 2> retention{T{1} - rate[0], T{1} - rate[1]};
    T* line = distances + first;
    const std::array<V, 2> correction{rate[0] * retention[0] * load(line),
                                      rate[1] * retention[1] * load(line + step)};
    for (Index u = 0; u < later_count; ++u) {
      line += stride;
      const V row_distance(row_distances[u]);
      SOMITE_UNROLL for (Index v = 0; v < 2; ++v) {
        xsimd::fma(retention[v], load(line + (v * step)),
                   xsimd::fms(rate[v], row_distance, correction[v]))
            .store_unaligned(line + (v * step));
      }
    }
  }
}

/// After the steps, a unit is `w * prod (1 - a)` plus each row times its own `a` and the
/// `1 - a` of all later steps.
template <class T>
void apply_pending_updates(T* units, Index columns, T* rates, Index stride, const T* rows,
                           Index count) {
  using V = Vector<T>;
  constexpr Index step = width_of<T>;
  alignas(64) std::array<T, 4 * step> unit_weights;
  Index first = count;
  Index end = 0;
  for (Index v = 0; v < 4; ++v) {
    V unit_weight(T{1});
    for (Index i = count - 1; i >= 0; --i) {
      T* const address = rates + (i * stride) + (v * step);
      const V rate = load(address);
      if (xsimd::any(rate != T{0})) {
        first = min_index(first, i);
        end = end > i ? end : i + 1;
      }
      const V row_weight = rate * unit_weight;
      row_weight.store_unaligned(address);
      unit_weight -= row_weight;
    }
    unit_weight.store_aligned(&unit_weights[v * step]);
  }
  if (first >= end) return;
  multiply_tiled<Reduction::dot, T>({.a = rows + (first * columns),
                                     .a_row_stride = 1,
                                     .a_depth_stride = columns,
                                     .b = rates + (first * stride),
                                     .b_stride = stride,
                                     .out = units,
                                     .out_stride = 4 * step,
                                     .rows = columns,
                                     .depth = end - first,
                                     .width = 4 * step,
                                     .accumulate = true,
                                     .out_scale = unit_weights.data()});
}

}  // namespace
}  // namespace somite::detail
