#include "arrays.hpp"

#include <bit>
#include <string>

#include "device_array.hpp"
#include "table.hpp"

namespace somite::python {

std::optional<DType> get_element_type(const py::dtype& dtype) {
  constexpr char swapped_order = std::endian::native == std::endian::little ? '>' : '<';
  const auto size = dtype.itemsize();
  if (dtype.byteorder() == swapped_order || size > 8) return std::nullopt;
  const auto select_by_size = [size](DType size_1, DType size_2, DType size_4, DType size_8) {
    return size == 1 ? size_1 : size == 2 ? size_2 : size == 4 ? size_4 : size_8;
  };
  switch (dtype.kind()) {
    case 'f':
      return select_by_size(DType::float16, DType::float16, DType::float32, DType::float64);
    case 'i':
      return select_by_size(DType::int8, DType::int16, DType::int32, DType::int64);
    case 'b':
    case 'u':
      return select_by_size(DType::uint8, DType::uint16, DType::uint32, DType::uint64);
    default:
      return std::nullopt;
  }
}

std::optional<Rows> view_array(const py::array& array) {
  const std::optional<DType> dtype = get_element_type(array.dtype());
  if (!dtype || array.ndim() != 2) return std::nullopt;
  return Rows{.data = array.data(),
              .dtype = *dtype,
              .rows = array.shape()[0],
              .columns = array.shape()[1],
              .row_stride = array.strides()[0],
              .column_stride = array.strides()[1]};
}

RowsArgument::RowsArgument(py::handle source)
    : source_(py::reinterpret_borrow<py::object>(source)) {
  if (!py::isinstance<py::tuple>(source)) {
    view_values(source);
    return;
  }
  const auto block = py::reinterpret_borrow<py::tuple>(source);
  view_values(block[0]);
  rows_.first_row = block[2].cast<std::int64_t>();
  if (const py::object weights = block[1]; !weights.is_none()) {
    if (!py::isinstance<Dense<double>>(weights)) throw py::type_error("weights must be float64");
    const auto array = py::reinterpret_borrow<Dense<double>>(weights);
    rows_.weights = {array.data(), static_cast<std::size_t>(array.size())};
  }
}

void RowsArgument::view_values(py::handle values) {
  if (!py::isinstance<py::array>(values)) {
    if (py::isinstance<Table>(values)) {
      rows_ = values.cast<const Table&>().rows();
      return;
    }
    if (!py::isinstance<DeviceArray>(values)) return view_sparse(values);
    rows_ = values.cast<const DeviceArray&>().rows;
    return;
  }
  const std::optional<Rows> view = view_array(py::reinterpret_borrow<py::array>(values));
  if (!view) throw py::type_error("rows must be a 2-D array of real numbers");
  rows_ = *view;
}

void RowsArgument::view_sparse(py::handle matrix) {
  const auto get_array = [&](const char* name) {
    return py::array::ensure(matrix.attr(name), py::array::c_style);
  };
  const py::array values = get_array("data");
  const py::array columns = get_array("indices");
  const py::array starts = get_array("indptr");
  sparse_parts_ = py::make_tuple(values, columns, starts);
  const std::optional<DType> dtype = get_element_type(values.dtype());
  const std::optional<DType> index_dtype = get_element_type(starts.dtype());
  if (!dtype || !index_dtype || index_dtype != get_element_type(columns.dtype())) {
    throw py::type_error("a sparse matrix must contain real numbers, and indices of one type");
  }
  const auto shape = matrix.attr("shape").cast<std::pair<std::int64_t, std::int64_t>>();
  rows_ = {.data = values.data(),
           .dtype = *dtype,
           .rows = shape.first,
           .columns = shape.second,
           .row_starts = starts.data(),
           .column_indices = columns.data(),
           .index_dtype = *index_dtype};
}

std::int64_t validate_unit(const Grid& grid, std::int64_t unit) {
  if (unit >= 0 && unit < grid.units()) return unit;
  throw py::index_error("there is no unit " + std::to_string(unit) + ", expected an index below " +
                        std::to_string(grid.units()));
}

}  // namespace somite::python
