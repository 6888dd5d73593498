#include "parameters.hpp"

#include <cstdint>
#include <optional>
#include <utility>

#include "arrays.hpp"
#include "metric_options.hpp"
#include "model/option_fields.hpp"

namespace somite::python {
namespace {

int parse_thread_count(py::handle n_threads) {
  if (n_threads.is_none()) return 0;
  constexpr const char* expected = "a positive integer, or None for all cores";
  const int count = convert<int>(n_threads, "n_threads", expected);
  if (count > 0) return count;
  throw py::value_error("n_threads must be " + std::string(expected) + ", not " +
                        std::to_string(count));
}

std::string format_shape(const py::array& array) { return py::repr(array.attr("shape")); }

std::vector<double> parse_feature_weight(const py::object& value) {
  if (value.is_none()) return {};
  const Dense<double> weights(value);
  if (weights.ndim() == 1 && weights.size() > 0) return to_vector(weights);
  throw py::value_error("feature_weight must have one number per column, but its shape is " +
                        format_shape(weights));
}

/// A map given as `init` supplies the scale, so the options must not specify another.
void check_inherited_scale(const Options& options, const Options& init) {
  const bool has_other_scale = options.scale != Scale::none && options.scale != init.scale;
  const bool has_other_weights =
      !options.feature_weight.empty() && options.feature_weight != init.feature_weight;
  if (has_other_scale || has_other_weights) {
    throw py::value_error(std::string(has_other_scale ? "scale" : "feature_weight") +
                          " cannot be changed, since the map given as init supplies the scale: "
                          "omit it, or pass the map's codebook_ as init");
  }
}

void read_init(const py::object& init, Options& options) {
  if (py::isinstance<py::str>(init)) {
    options.init = parse<Init>(init.cast<std::string>());
    return;
  }
  options.init = Init::given;
  if (py::isinstance<SOM>(init)) {
    const auto& som = init.cast<const SOM&>();
    check_inherited_scale(options, som.options());
    options.start = som.as_start();
    return;
  }
  const Dense<double> codebook(init);
  if (codebook.ndim() != 3 || codebook.size() == 0) {
    throw py::value_error("init must be (rows, cols, columns), but its shape is " +
                          format_shape(codebook));
  }
  const Shape shape{.rows = codebook.shape(0), .cols = codebook.shape(1)};
  if (options.shape.value_or(shape) != shape) {
    throw py::value_error("init's shape " + format_shape(codebook) + " does not match shape (" +
                          std::to_string(options.shape->rows) + ", " +
                          std::to_string(options.shape->cols) + ")");
  }
  options.shape = shape;
  options.start.codebook = to_vector(codebook);
}

/// Returns `init` as a string, an array, or a map equivalent to the one that supplied the start.
py::object get_init_parameter(const Options& options) {
  const Start& start = options.start;
  if (options.init != Init::given) return py::str(name(options.init));
  if (start.codebook.empty() || !(start.grid || options.shape)) return py::none();
  const Shape shape = start.grid ? start.grid->shape() : *options.shape;
  const std::int64_t units = shape.rows * shape.cols;
  const auto columns = static_cast<std::int64_t>(start.codebook.size()) / units;
  if (!start.grid) {
    return py::array_t<double>({shape.rows, shape.cols, columns}, start.codebook.data());
  }
  Options init_options{.shape = shape,
                       .grid = start.grid->kind(),
                       .toroidal = start.grid->toroidal(),
                       .metric = options.metric,
                       .scale = start.scale_method,
                       .feature_weight = options.feature_weight,
                       .encoding = options.encoding,
                       .layers = start.layers,
                       .metric_function = options.metric_function};
  if (start.sigma) init_options.sigma = Range{.start = *start.sigma};
  const Rows codebook = Rows::dense(start.codebook.data(), units, columns);
  return py::cast(SOM::from_codebook(codebook, std::move(init_options), start.scale));
}

// Each overload of `read_field` and `to_python` handles the options of one type.

void read_field(const char* name, py::handle value, bool& field) {
  field = convert<bool>(value, name, "True or False");
}
void read_field(const char* name, py::handle value, std::int64_t& field) {
  field = convert<std::int64_t>(value, name, "a positive integer");
}
void read_field(const char* name, py::handle value, std::uint64_t& field) {
  field = convert<std::uint64_t>(value, name, "an integer from 0 to 2**64 - 1");
}
void read_field(const char* name, py::handle value, double& field) {
  field = convert<double>(value, name, "a number");
}
void read_field(const char* /*name*/, py::handle value, int& n_threads) {
  n_threads = parse_thread_count(value);
}
void read_field(const char* /*name*/, const py::object& value, std::vector<double>& field) {
  field = parse_feature_weight(value);
}
void read_field(const char* name, py::handle value, Shape& field) {
  constexpr const char* expected = "a pair of integers (rows, cols)";
  const auto [rows, cols] = convert<std::pair<py::object, py::object>>(value, name, expected);
  field = {convert<std::int64_t>(rows, name, expected),
           convert<std::int64_t>(cols, name, expected)};
}
void read_field(const char* name, py::handle value, Range& field) {
  constexpr const char* expected = "a number or a pair (start, end)";
  if (py::len_hint(value) == 0) {
    field.start = convert<double>(value, name, expected);
  } else {
    std::tie(field.start, field.end) = convert<std::pair<double, double>>(value, name, expected);
  }
}
template <class Enum>
  requires std::is_enum_v<Enum>
void read_field(const char* name, py::handle value, Enum& field) {
  // `read_init` reads init, which may be an array or a map. Python spells Scale::none as None.
  if (std::is_same_v<Enum, Init> || (std::is_same_v<Enum, Scale> && value.is_none())) return;
  field = parse<Enum>(convert<std::string>(value, name, "a string"));
}
template <class T>
void read_field(const char* name, py::handle value, std::optional<T>& field) {
  if (!value.is_none()) read_field(name, value, field.emplace());
}

template <class T>
py::object to_python(const T& field) {
  if constexpr (std::is_enum_v<T>) {
    return name(field) == "none" ? py::none() : py::cast(name(field));
  } else {
    return py::cast(field);
  }
}
py::object to_python(int n_threads) { return n_threads > 0 ? py::cast(n_threads) : py::none(); }
py::object to_python(const std::vector<double>& field) {
  return field.empty() ? py::none() : py::cast(field);
}
py::object to_python(const Shape& field) { return py::make_tuple(field.rows, field.cols); }
py::object to_python(const Range& field) {
  return field.end ? py::cast(std::pair(field.start, *field.end)) : py::cast(field.start);
}
template <class T>
py::object to_python(const std::optional<T>& field) {
  return field ? to_python(*field) : py::none();
}

}  // namespace

std::vector<std::string> encode_names(const std::vector<py::str>& names) {
  std::vector<std::string> encoded;
  encoded.reserve(names.size());
  for (const py::str& name : names)
    encoded.push_back(name.attr("encode")("utf-8", "surrogateescape").cast<std::string>());
  return encoded;
}

py::list decode_names(const std::vector<std::string>& names) {
  py::list decoded;
  for (const std::string& name : names) {
    PyObject* const text = PyUnicode_DecodeUTF8(name.data(), std::ssize(name), "surrogateescape");
    if (text == nullptr) throw py::error_already_set();
    decoded.append(py::reinterpret_steal<py::str>(text));
  }
  return decoded;
}

Options parse_options(const py::dict& parameters) {
  Options options;
  const py::object metric = parameters["metric"];
  if (PyCallable_Check(metric.ptr()) != 0) options.metric_function = wrap_metric(metric);
  detail::visit_option_fields(options, [&]<class T>(const char* name, T& field) {
    if (std::is_same_v<T, Metric> && options.metric_function) {
      options.metric = Metric::callable;
    } else if (parameters.contains(name)) {  // An old pickle lacks the newer options.
      read_field(name, py::object(parameters[name]), field);
    }
  });
  if (parameters.contains("encoding")) options.encoding = parse_encoding(parameters["encoding"]);
  options.layers = parse_layers(parameters.attr("get")("layers"));
  read_init(parameters["init"], options);
  return options;
}

py::dict to_parameters(const Options& options) {
  py::dict parameters;
  detail::visit_option_fields(
      options, [&](const char* name, const auto& field) { parameters[name] = to_python(field); });
  parameters["init"] = get_init_parameter(options);
  if (options.encoding != Encoding{}) parameters["encoding"] = format_encoding(options.encoding);
  parameters["layers"] = to_layer_tuples(options.layers);
  if (options.metric_function) parameters["metric"] = unwrap_metric(options);
  return parameters;
}

py::dict get_option_choices() {
  py::dict choices;
  const Options options;
  detail::visit_option_fields(options, [&]<class T>(const char* name, const T&) {
    if constexpr (std::is_enum_v<T>)
      choices[name] = std::vector(detail::enum_names<T>.begin() + 1, detail::enum_names<T>.end());
  });
  choices["metric"].attr("remove")(name(Metric::callable));
  return choices;
}

int resolve_thread_count(py::handle n_threads, const SOM& som) {
  const int count = parse_thread_count(n_threads);
  return count == 0 && som.options().n_threads != 0 ? get_default_thread_count() : count;
}

}  // namespace somite::python
