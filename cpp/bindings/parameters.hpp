// Conversions between Python's parameters and the core's options.
#pragma once

#include <string>
#include <type_traits>

#include "bindings.hpp"

namespace somite::python {

/// Converts a parameter, or throws an error with its `name`, its value and the `expected` values.
template <class T>
T convert(py::handle value, const char* name, const char* expected) {
  constexpr bool expects_bool = std::is_same_v<T, bool>;
  constexpr bool expects_integer = std::is_integral_v<T> && !expects_bool;
  const bool is_integer = PyIndex_Check(value.ptr()) != 0 && !py::isinstance<py::bool_>(value);
  try {
    // pybind11's cast would truncate a float32 to an integer, and convert None to false.
    if (expects_bool ? !value.is_none() : is_integer || !expects_integer) return value.cast<T>();
  } catch (const py::cast_error&) {  // NOLINT(bugprone-empty-catch): reported below.
  }
  const std::string message =
      std::string(name) + " must be " + expected + ", not " + std::string(py::repr(value));
  if (expects_integer && is_integer) throw py::value_error(message);
  throw py::type_error(message);
}

inline std::optional<std::int64_t> convert_cluster_count(py::handle n_clusters) {
  if (n_clusters.is_none()) return std::nullopt;
  return convert<std::int64_t>(n_clusters, "n_clusters", "an integer");
}

// C++ may have saved names in any encoding. These keep their bytes, as Python does for paths.
std::vector<std::string> encode_names(const std::vector<py::str>& names);
py::list decode_names(const std::vector<std::string>& names);

Encoding parse_encoding(py::handle fields);
py::tuple format_encoding(const Encoding& encoding);

Options parse_options(const py::dict& parameters);
py::dict to_parameters(const Options& options);

/// Returns the valid values of each enum option.
py::dict get_option_choices();

/// Returns the thread count for one call. None selects the default, regardless of `som`'s options.
int resolve_thread_count(py::handle n_threads, const SOM& som);

}  // namespace somite::python
