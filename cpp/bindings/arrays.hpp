// Conversions between NumPy arrays and the core's views and vectors.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "bindings.hpp"

namespace somite::python {

/// For parameters only: it copies any input that is not already C-contiguous and of type `T`.
template <class T>
using Dense = py::array_t<T, py::array::c_style | py::array::forcecast>;

/// Returns nullopt if the core cannot read `dtype`.
std::optional<DType> get_element_type(const py::dtype& dtype);

/// Returns a view of `array`, or nullopt unless it is 2-D and has a supported element type.
std::optional<Rows> view_array(const py::array& array);

/// A view that keeps its array or `Block` alive. Construction and destruction require the GIL.
class RowsArgument {
 public:
  explicit RowsArgument(py::handle source);
  [[nodiscard]] const Rows& rows() const { return rows_; }

 private:
  void view_values(py::handle values);
  void view_sparse(py::handle matrix);

  Rows rows_;
  py::object source_;
  py::object sparse_parts_;
};

template <class T>
std::span<T> as_span(py::array_t<T>& array) {
  return {array.mutable_data(), static_cast<std::size_t>(array.size())};
}

template <class T>
std::vector<T> to_vector(const Dense<T>& array) {
  return {array.data(), array.data() + array.size()};
}

/// Returns a read-only array over memory that `owner` keeps alive.
template <class T>
py::array make_read_only_view(const T* data, py::array::ShapeContainer shape, py::handle owner) {
  py::array_t<T> array(std::move(shape), data, owner);
  array.attr("setflags")(false);
  return array;
}

/// Returns `unit`, or throws IndexError if it is out of range.
std::int64_t validate_unit(const Grid& grid, std::int64_t unit);

}  // namespace somite::python
