#include "metric_options.hpp"

#include <algorithm>
#include <string>
#include <string_view>
#include <tuple>

#include "arrays.hpp"
#include "parameters.hpp"

namespace somite::python {
namespace {

struct PythonMetric {
  void operator()(const Rows& rows, const Rows& units, std::span<double> distances) const {
    const py::gil_scoped_acquire gil;
    // The callable may keep or modify its arguments, so they are copies.
    const auto copy_rows = [](const Rows& view) {
      return py::array_t<double>({view.rows, view.columns}, static_cast<const double*>(view.data));
    };
    const py::object result = (*callable)(copy_rows(rows), copy_rows(units));
    const py::array array = py::array::ensure(result);
    if (!array || std::string_view("fiub").find(array.dtype().kind()) == std::string_view::npos) {
      throw py::type_error("the metric callable must return an array of real numbers, not " +
                           std::string(py::str(py::type::of(result).attr("__name__"))) +
                           (array ? " of dtype " + std::string(py::str(array.dtype())) : ""));
    }
    if (array.ndim() != 2 || array.shape(0) != rows.rows || array.shape(1) != units.rows) {
      throw py::value_error("the metric callable returned shape " +
                            std::string(py::repr(array.attr("shape"))) +
                            ", expected (rows, units) = (" + std::to_string(rows.rows) + ", " +
                            std::to_string(units.rows) + ")");
    }
    std::copy_n(Dense<double>(array).data(), distances.size(), distances.begin());
  }

  std::shared_ptr<py::object> callable;
};

}  // namespace

std::vector<Layer> parse_layers(py::handle layers) {
  std::vector<Layer> parsed;
  if (layers.is_none()) return parsed;
  for (const py::handle layer : layers) {
    const auto [columns, metric, weight, normalizer] =
        layer.cast<std::tuple<std::vector<std::int64_t>, py::object, py::object, py::object>>();
    parsed.push_back({columns,
                      parse<Metric>(convert<std::string>(metric, "a layer's metric", "a string")),
                      convert<double>(weight, "a layer's weight", "a number")});
    if (!normalizer.is_none())
      parsed.back().normalizer = convert<double>(normalizer, "a layer's normalizer", "a number");
  }
  return parsed;
}

py::object to_layer_tuples(const std::vector<Layer>& layers) {
  if (layers.empty()) return py::none();
  py::list tuples;
  for (const Layer& layer : layers)
    tuples.append(
        py::make_tuple(layer.columns, name(layer.metric), layer.weight, layer.normalizer));
  return tuples;
}

std::shared_ptr<const MetricFunction> wrap_metric(py::handle callable) {
  if (callable.is_none()) return nullptr;
  if (PyCallable_Check(callable.ptr()) == 0)
    throw py::type_error("metric must be a callable, not " + std::string(py::repr(callable)));
  const auto release = [](const py::object* object) {
    const py::gil_scoped_acquire gil;
    delete object;
  };
  return std::make_shared<const MetricFunction>(
      PythonMetric{{new py::object(py::reinterpret_borrow<py::object>(callable)), release}});
}

py::object unwrap_metric(const Options& options) {
  if (!options.metric_function) return py::none();
  return *options.metric_function->target<PythonMetric>()->callable;
}

}  // namespace somite::python
