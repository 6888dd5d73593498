#include "clustering/border_ratio.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace somite::detail {

namespace {

/// The interior cuts lie between these fractions of a region's weight, counted from the border.
constexpr double min_depth = 0.2;
constexpr double max_depth = 0.6;
constexpr double standard_error_count = 1.5;
/// The 95% upper limit of a Poisson mean, if the observed number of rows is 0.
constexpr double small_count_margin = 3;
/// Where two regions touch, `local / wide` exceeds this. Below it, empty space lies between them.
constexpr double min_contact_ratio = 0.1;

/// The subgraph of one region, with its prototypes numbered from 0.
struct Subgraph {
  Subgraph(const NeighborGraph& graph, const Labels& regions, Index region, Index other_region) {
    Labels positions(graph.size());
    Labels members;
    for (Index i = 0; i < graph.size(); ++i) {
      positions[i] = std::ssize(members);
      if (regions[i] == region) members.push_back(i);
    }
    for (const Index i : members) {
      weights.push_back(graph.weights[i]);
      // The small term keeps the Laplacian regular if a prototype has no path to the border.
      double& degree = degrees.emplace_back(1e-6 * graph.weights[i]);
      for (const auto& [j, link] : graph.edges[i]) {
        if (regions[j] == other_region) {
          border += link;
        } else if (regions[j] == region) {
          targets.push_back(positions[j]);
          wide_links.push_back(link.wide);
          fluxes.push_back(link.flux);
        } else {
          continue;
        }
        degree += link.wide;
      }
      offsets.push_back(std::ssize(targets));
    }
  }

  [[nodiscard]] Index size() const { return std::ssize(weights); }

  std::vector<double> weights;
  std::vector<double> degrees;  ///< Of the wide edges within the region or across the border.
  Labels offsets{0};            ///< Into the three arrays of edges.
  Labels targets;
  std::vector<double> wide_links;
  std::vector<double> fluxes;
  Link border;
};

/// Returns the expected time for a random walk from each prototype to cross the border. It solves
/// `Laplacian * times = weights` by preconditioned conjugate gradients, with low accuracy because
/// only the order of the times is used.
std::vector<double> compute_hitting_times(const Subgraph& region) {
  constexpr Index max_iteration_count = 30;
  constexpr double squared_tolerance = 1e-2;
  std::vector<double> times(region.size());
  std::vector<double> residual = region.weights;
  std::vector<double> direction(region.size());
  std::vector<double> product(region.size());
  double initial_norm = 0;
  double previous_norm = 1;
  for (Index iteration = 0; iteration < max_iteration_count; ++iteration) {
    double norm = 0;
    for (Index i = 0; i < region.size(); ++i) norm += residual[i] * residual[i] / region.degrees[i];
    if (iteration == 0) initial_norm = norm;
    if (norm <= squared_tolerance * initial_norm) break;
    for (Index i = 0; i < region.size(); ++i)
      direction[i] = (residual[i] / region.degrees[i]) + (norm / previous_norm * direction[i]);
    previous_norm = norm;
    for (Index i = 0; i < region.size(); ++i) {
      double total = region.degrees[i] * direction[i];
      for (Index edge = region.offsets[i]; edge < region.offsets[i + 1]; ++edge)
        total -= region.wide_links[edge] * direction[region.targets[edge]];
      product[i] = total;
    }
    const double curvature =
        std::inner_product(product.begin(), product.end(), direction.begin(), 0.0);
    if (!(curvature > 0)) break;
    for (Index i = 0; i < region.size(); ++i) {
      times[i] += norm / curvature * direction[i];
      residual[i] -= norm / curvature * product[i];
    }
  }
  return times;
}

/// Returns the mean flux across the cuts of equal hitting time, which are parallel to the border.
double compute_interior_flux(const Subgraph& region) {
  const std::vector<double> times = compute_hitting_times(region);
  Labels order = create_singletons(region.size());
  std::ranges::stable_sort(order, {}, [&](Index i) { return times[i]; });
  const double total_weight = std::accumulate(region.weights.begin(), region.weights.end(), 0.0);
  std::vector<double> signs(region.size(), 1);  // -1 between the border and the cut.
  double flux = 0;
  double depth = 0;
  Tally mean;
  for (const Index i : order) {
    for (Index edge = region.offsets[i]; edge < region.offsets[i + 1]; ++edge)
      flux += signs[region.targets[edge]] * region.fluxes[edge];
    signs[i] = -1;
    depth += region.weights[i] / total_weight;
    if (depth > min_depth)
      mean = {mean.total + (region.weights[i] * flux), mean.weight + region.weights[i]};
    if (depth >= max_depth) break;
  }
  return std::max(mean.total / mean.weight, 0.0);
}

}  // namespace

double compute_border_ratio(const NeighborGraph& graph, const Labels& regions, Index a, Index b) {
  const Subgraph first(graph, regions, a, b);
  const Link& border = first.border;
  if (!(border.flux > 0)) return 0;
  const double interior_flux =
      std::min(compute_interior_flux(first), compute_interior_flux(Subgraph(graph, regions, b, a)));
  // `wide` counts prototypes, so its standard error is about its square root.
  const double max_count = border.wide + (standard_error_count * std::sqrt(border.wide)) +
                           (small_count_margin * graph.row_weight);
  const double max_flux = border.flux * (max_count / border.wide);
  // Half a prototype is added, so that a short border does not count as empty by chance.
  const double contact = std::min(1.0, (border.local + 0.5) / (min_contact_ratio * border.wide));
  return max_flux / interior_flux * contact * contact;
}

double get_ratio_threshold(const NeighborGraph& graph) {
  // These lie just below the lowest ratios in unimodal data of 1, 2 and 5 or more dimensions. In
  // few dimensions a border has few edges, and a chance minimum is deeper.
  const double dimension = std::clamp(graph.dimension, 1.0, 5.0);
  return dimension < 2 ? std::lerp(0.3, 0.8, dimension - 1)
                       : std::lerp(0.8, 1.15, (dimension - 2) / 3);
}

}  // namespace somite::detail
