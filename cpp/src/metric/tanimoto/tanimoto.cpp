#include "metric/tanimoto/tanimoto.hpp"

#include <algorithm>

#include "base/compiler.hpp"
#include "base/errors.hpp"
#include "metric/layers/layer_batch.hpp"

namespace somite::detail {

namespace {

/// Returns a complete row without products, which `add_product` then allocates one by one.
LayerRow start_complete_row(const MetricLayer& layer) {
  return {{layer.columns.data(), nullptr, std::ssize(layer.columns)}, layer.scale.data()};
}

void add_product(LayerRow& result, RowPreparation& row, Index column, double value, double scale) {
  if (value < 0) throw_negative_value("row " + std::to_string(row.row_index), column, value);
  *row.allocate_columns(1) = static_cast<std::int32_t>(column);
  *row.allocate_values(1) = value * scale * scale;
  result.squared_norm += (value * scale) * (value * scale);
  ++result.products.count;
}

LayerRow prepare_tanimoto_row(const MetricLayer& layer, RowPreparation& row) {
  LayerRow result =
      row.is_complete ? start_complete_row(layer) : gather_observed_values(layer, row);
  result.products = {row.free_columns, row.free_values};
  const double* const values = row.values;
  const std::int32_t* const columns = result.observed.columns;
  for (Index n = 0, count = result.observed.count; n < count; ++n) {
    if (const double value = values[columns[n]]; value != 0)
      add_product(result, row, columns[n], value, result.scale[n]);
  }
  return result;
}

}  // namespace

const MetricTraits tanimoto_traits{.compute_distance = compute_packed_distance,
                                   .supports_sparse = true,
                                   .panel_distance = PanelDistance::tanimoto,
                                   .prepare_layer_row = prepare_tanimoto_row,
                                   .create_row_batch = create_layer_batch,
                                   .is_quadratic = true,
                                   .requires_nonnegative = true};

LayerRow prepare_sparse_tanimoto_row(const MetricSpace& space, const SparseRow& sparse_row,
                                     RowPreparation& row) {
  LayerRow result = start_complete_row(space.layers[0]);
  result.products = {row.free_columns, row.free_values};
  for (Index n = 0; n < sparse_row.count; ++n) {
    const Index c = sparse_row.columns[n];
    if (space.scale[c] > 0 && sparse_row.values[n] != 0)
      add_product(result, row, c, sparse_row.values[n], space.scale[c]);
  }
  return result;
}

double compute_tanimoto_distance(const LayerRow& row, const Block& units, Index unit,
                                 double squared_unit_norm) {
  double dot = 0;
  units.visit_type([&]<class T>(T) {
    const T* const values = units.row<T>(unit);
    for (Index n = 0; n < row.products.count; ++n)
      SOMITE_PREFETCH(values + row.products.columns[n]);
    for (Index n = 0; n < row.products.count; ++n)
      dot += values[row.products.columns[n]] * row.products.values[n];
  });
  const double denominator = row.squared_norm + squared_unit_norm - dot;
  return denominator == 0 ? 0 : std::max(1 - (dot / denominator), 0.0);
}

void throw_negative_value(const std::string& location, Index column, double value) {
  throw_invalid_argument(location, " has the negative value ", value, " in column ", column,
                         ", but metric 'tanimoto' needs values of at least 0");
}

}  // namespace somite::detail
