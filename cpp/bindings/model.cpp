// Bindings that create, inspect and serialize a map.
#include <pybind11/stl/filesystem.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "arrays.hpp"
#include "metric_options.hpp"
#include "parameters.hpp"

namespace somite::python {
namespace {

SOM from_parameters(const py::dict& parameters) { return SOM(parse_options(parameters)); }

SOM from_codebook(const py::array& codebook, const py::dict& parameters,
                  const std::optional<Dense<double>>& scale) {
  const RowsArgument units(codebook);
  Options options = parse_options(parameters);
  const std::vector<double> multipliers = scale ? to_vector(*scale) : std::vector<double>();
  const py::gil_scoped_release gil_release;
  return SOM::from_codebook(units.rows(), std::move(options), multipliers);
}

SOM from_bytes(const py::bytes& file, py::handle metric) {
  const auto function = wrap_metric(metric);
  const std::string_view view(file);
  const py::gil_scoped_release gil_release;
  return SOM::from_bytes(std::as_bytes(std::span(view)), function);
}

SOM load_model(const std::filesystem::path& path, py::handle metric) {
  const auto function = wrap_metric(metric);
  const py::gil_scoped_release gil_release;
  return SOM::load(path, function);
}

/// A fitted map is pickled as its model file and any callable metric, and a new one as its
/// parameters.
py::tuple reduce_model(const SOM& som) {
  py::object state;
  if (som.fitted()) {
    const std::vector<std::byte> file = som.to_bytes({.training_state = true});
    state = py::make_tuple(py::bytes(reinterpret_cast<const char*>(file.data()), file.size()),
                           unwrap_metric(som.options()));
  } else {
    state = py::make_tuple(to_parameters(som.options()));
  }
  return py::make_tuple(py::type::of<SOM>(), state);
}

py::object get_names(const SOM& som) {
  if (som.feature_names().empty()) return py::none();
  return decode_names(som.feature_names());
}

/// Returns `model` itself if it has that device, which is the usual case.
py::object with_device(const py::object& model, py::handle device) {
  const auto& som = model.cast<const SOM&>();
  std::string name =
      device.is_none() ? ""
                       : convert<std::string>(device, "device", "'cpu', 'cuda', 'cuda:N' or None");
  return name == som.options().device
             ? model
             : py::cast(SOM(som).set_device(std::move(name)), py::return_value_policy::copy);
}

SOM with_names(SOM som, const std::optional<std::vector<py::str>>& names) {
  som.set_feature_names(encode_names(names.value_or(std::vector<py::str>())));
  return som;
}

py::array get_codebook(const py::object& self) {
  const auto& som = self.cast<const SOM&>();
  const Rows units = som.codebook();
  const std::vector shape{som.grid().shape().rows, som.grid().shape().cols, units.columns};
  return units.dtype == DType::float32
             ? make_read_only_view(static_cast<const float*>(units.data), shape, self)
             : make_read_only_view(static_cast<const double*>(units.data), shape, self);
}

py::array get_scale(const py::object& self) {
  const std::span<const double> multipliers = self.cast<const SOM&>().scale();
  return make_read_only_view(multipliers.data(), {std::ssize(multipliers)}, self);
}

py::array_t<double> get_history(const SOM& som) {
  py::array_t<double> result({std::ssize(som.history()), py::ssize_t{2}});
  double* out = result.mutable_data();
  for (const Epoch& epoch : som.history()) {
    *out++ = epoch.error;
    *out++ = epoch.sigma;
  }
  return result;
}

const Sums* get_sums(const SOM& som) { return som.sums().empty() ? nullptr : &som.sums(); }

py::object get_unit_weights(const SOM& som) {
  const std::vector<double> weights = som.unit_weights();
  if (weights.empty()) return py::none();
  return py::array_t<double>(std::ssize(weights), weights.data());
}

py::array_t<double> get_denormalized_codebook(const SOM& som) {
  const Shape shape = som.grid().shape();
  return py::array_t<double>({shape.rows, shape.cols, som.columns()},
                             som.denormalized_codebook().data());
}

void save_model(const SOM& som, const std::filesystem::path& path, bool training_state) {
  som.save(path, {.training_state = training_state});
}

}  // namespace

ModelClass bind_model(py::module_& module) {
  const py::call_guard<py::gil_scoped_release> gil_release;
  return ModelClass(module, "Model")
      .def(py::init(&from_parameters))
      .def(py::init(&from_bytes), py::arg("file"), py::arg("metric") = py::none())
      .def_static("from_codebook", from_codebook)
      .def_static("load", load_model, py::arg("path"), py::arg("metric") = py::none())
      .def("save", save_model, py::arg("path"), py::arg("training_state") = false, gil_release)
      .def("__reduce__", reduce_model)
      .def("parameters", [](const SOM& som) { return to_parameters(som.options()); })
      .def_property_readonly("device",
                             [](const SOM& som) {
                               const std::string& name = som.options().device;
                               return name.empty() ? std::nullopt : std::optional(name);
                             })
      .def("with_device", with_device)
      .def("with_names", with_names)
      .def("with_read_options",
           [](SOM som, ReadOptions options) { return som.set_read_options(std::move(options)); })
      .def_property_readonly("read_options", &SOM::read_options)
      .def_property_readonly("denormalized_codebook", get_denormalized_codebook)
      .def("with_codebook",
           [](const SOM& som, py::handle vectors) {
             return som.with_codebook(RowsArgument(vectors).rows());
           })
      .def("principal_axes",
           [](const SOM& som) {
             return py::array_t<double>({std::int64_t{2}, som.columns()},
                                        som.principal_axes().data());
           })
      .def(
          "with_outlier_threshold",
          [](SOM som, double threshold, std::vector<double> unit_thresholds) {
            return som.set_outlier_threshold(threshold, std::move(unit_thresholds));
          },
          py::arg("threshold"), py::arg("unit_thresholds") = std::vector<double>())
      .def_property_readonly("unit_outlier_thresholds", &SOM::unit_outlier_thresholds)
      .def_property_readonly("outlier_threshold", &SOM::outlier_threshold)
      .def("for_queries", &SOM::for_queries)
      .def_property_readonly("grid", &SOM::grid)
      .def_property_readonly("metric",
                             [](const SOM& som) {
                               return som.options().layers.empty() ? name(som.options().metric)
                                                                   : "layered";
                             })
      .def_property_readonly("layers", [](const SOM& som) { return to_layer_tuples(som.layers()); })
      .def_property_readonly("columns", &SOM::columns)
      .def_property_readonly("names", get_names)
      .def_property_readonly("encoding",
                             [](const SOM& som) { return format_encoding(som.options().encoding); })
      .def_property_readonly("codebook", get_codebook)
      .def_property_readonly("scale", get_scale)
      .def_property_readonly("history", get_history)
      .def_property_readonly("final_sigma", &SOM::final_sigma)
      .def_property_readonly("sums", get_sums)
      .def_property_readonly("unit_weights", get_unit_weights);
}

}  // namespace somite::python
