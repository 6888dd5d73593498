// Conversions of layers and of a callable metric.
#pragma once

#include <memory>
#include <vector>

#include "bindings.hpp"

namespace somite::python {

/// `layers` is None or a list of `(column indices, metric, weight, normalizer)`.
std::vector<Layer> parse_layers(py::handle layers);
py::object to_layer_tuples(const std::vector<Layer>& layers);

/// Returns null for None. The result may be called and destroyed without the GIL.
std::shared_ptr<const MetricFunction> wrap_metric(py::handle callable);
/// Returns the callable that `wrap_metric` received, or None.
py::object unwrap_metric(const Options& options);

}  // namespace somite::python
