#include "metric/packed_codebook.hpp"

#include <algorithm>

namespace somite::detail {

PackedCodebook::PackedCodebook(const Block& units, const MetricSpace& space)
    : space_(space),
      count_(units.source.count),
      panel_width_(get_kernels().f64.panel_width),
      values_(padded_count() * space.columns()) {
  for (const MetricLayer& layer : space.layers) {
    const PanelDistance distance = layer.traits->panel_distance;
    const bool uses_norms =
        distance == PanelDistance::tanimoto || distance == PanelDistance::cosine;
    squared_norms_.emplace_back(uses_norms ? padded_count() : 0);
  }
  assign(units);
}

void PackedCodebook::assign(const Block& units) {
  const Index columns = space_.columns();
  for (Index first = 0; first < count_; first += panel_width_) {
    const Index width = std::min(panel_width_, count_ - first);
    units.visit_type([&]<class T>(T) {
      double* out = &values_[first * columns];
      for (Index c = 0; c < columns; ++c, out += panel_width_) {
        for (Index lane = 0; lane < width; ++lane) out[lane] = units.row<T>(first + lane)[c];
        std::fill(out + width, out + panel_width_, 0);
      }
    });
    update_squared_norms(first);
  }
}

void PackedCodebook::copy_unit(Index unit, double* out) const {
  const double* const values = get_unit(unit);
  for (Index c = 0; c < space_.columns(); ++c) out[c] = values[c * panel_width_];
}

void PackedCodebook::move_units(const double* rates, const double* target) {
  for (Index first = 0; first < count_; first += panel_width_) {
    if (std::count(rates + first, rates + first + panel_width_, 0.0) == panel_width_) continue;
    get_kernels().panels.move_panel(&values_[get_offset(first)], space_.columns(), rates + first,
                                    target);
    update_squared_norms(first);
  }
}

void PackedCodebook::update_squared_norms(Index first_unit) {
  for (std::size_t i = 0; i < squared_norms_.size(); ++i) {
    if (squared_norms_[i].empty()) continue;
    const MetricLayer& layer = space_.layers[i];
    const LayerRow origin{{layer.columns.data(), space_.zeros.data(), std::ssize(layer.columns)},
                          layer.scale.data()};
    double* const out = &squared_norms_[i][first_unit];
    std::fill_n(out, panel_width_, 0);
    get_kernels().panels.add_distances({.distance = PanelDistance::squared_l2,
                                        .row = &origin,
                                        .units = get_unit(first_unit),
                                        .panel_count = 1,
                                        .out = out});
  }
}

}  // namespace somite::detail
