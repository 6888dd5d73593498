#include "table.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "arrays.hpp"

namespace somite::python {
namespace {

// The structs of Arrow's C data and C stream interfaces, whose layouts are a stable ABI.
struct ArrowSchema {
  const char *format, *name, *metadata;
  std::int64_t flags, n_children;
  ArrowSchema **children, *dictionary;
  void (*release)(ArrowSchema*);
  void* private_data;
};
struct ArrowArray {
  std::int64_t length, null_count, offset, n_buffers, n_children;
  const void** buffers;
  ArrowArray **children, *dictionary;
  void (*release)(ArrowArray*);
  void* private_data;
};
struct ArrowArrayStream {
  int (*get_schema)(ArrowArrayStream*, ArrowSchema*);
  int (*get_next)(ArrowArrayStream*, ArrowArray*);
  const char* (*get_last_error)(ArrowArrayStream*);
  void (*release)(ArrowArrayStream*);
  void* private_data;
};

/// Returns the struct that `get` fills, which is released with its last owner.
template <class T>
std::shared_ptr<T> import_struct(ArrowArrayStream& stream, int (*get)(ArrowArrayStream*, T*)) {
  std::shared_ptr<T> result(new T{}, [](T* imported) {
    const std::unique_ptr<T> owner(imported);
    if (owner->release != nullptr) owner->release(imported);
  });
  if (const int code = get(&stream, result.get()); code != 0)
    throw py::value_error("reading an Arrow column failed with error " + std::to_string(code));
  return result;
}

py::array read_rows(const Table& table, const Dense<std::int64_t>& indices, bool expands_levels) {
  std::vector<Column> columns(table.rows().source_columns.begin(),
                              table.rows().source_columns.end());
  for (Column& column : columns) {
    if (column.is_categorical && !expands_levels) column = {column.dtype, column.chunks};
  }
  const Rows view = Rows::from_columns(columns, table.rows().rows);
  const auto read_as = [&]<class T>(T) -> py::array {
    py::array_t<T> out({static_cast<std::int64_t>(indices.size()), view.columns});
    copy_rows(view, std::span(indices.data(), indices.size()), as_span(out));
    return out;
  };
  return view.dtype == DType::float32 ? read_as(float{}) : read_as(double{});
}

}  // namespace

Table::Table(const py::iterable& columns, std::int64_t row_count) {
  for (const py::handle item : columns) {
    const auto [values, mask, level_count] =
        item.cast<std::tuple<py::object, py::object, std::int64_t>>();
    Column column = py::isinstance<py::array>(values)
                        ? view_array(values, mask)
                        : view_arrow_stream(values.attr("__arrow_c_stream__")());
    if (level_count > 0) {
      column.width = level_count;
      column.is_categorical = true;
    }
    columns_.push_back(column);
  }
  rows_ = Rows::from_columns(columns_, row_count);
}

Column Table::view_array(const py::array& values, const py::object& mask) {
  const std::optional<DType> dtype = get_element_type(values.dtype());
  const std::int64_t width = values.ndim() == 2 ? values.shape(1) : 1;
  if (!dtype || values.ndim() < 1 || values.ndim() > 2 ||
      (width > 1 && values.size() > 0 && values.strides(1) != values.itemsize()))
    throw py::type_error("a column must be a vector of numbers, or a matrix with contiguous rows");
  ColumnChunk chunk{
      .data = values.data(), .row_count = values.shape(0), .stride = values.strides(0)};
  numpy_arrays_.push_back(values);
  if (!mask.is_none()) {
    const Dense<bool> flags(mask);
    if (flags.size() != chunk.row_count) throw py::value_error("a mask must have one flag per row");
    chunk.null_mask = reinterpret_cast<const std::uint8_t*>(flags.data());
    numpy_arrays_.push_back(flags);
  }
  return {.dtype = *dtype, .chunks = chunks_.emplace_back(1, chunk), .width = width};
}

Column Table::view_arrow_stream(const py::capsule& capsule) {
  auto* const stream =
      static_cast<ArrowArrayStream*>(PyCapsule_GetPointer(capsule.ptr(), "arrow_array_stream"));
  if (stream == nullptr) throw py::error_already_set();
  const auto schema = import_struct(*stream, stream->get_schema);
  constexpr std::string_view formats = "fgecCsSiIlL";  // In the order of DType.
  const std::string_view format = schema->format;
  if (format.size() != 1 || formats.find(format) == std::string_view::npos ||
      schema->dictionary != nullptr)
    throw py::type_error("an Arrow column has the format '" + std::string(format) +
                         "', expected a number");
  const auto dtype = static_cast<DType>(formats.find(format));
  const std::int64_t size = get_element_size(dtype);
  std::vector<ColumnChunk>& chunks = chunks_.emplace_back();
  for (std::int64_t first_row = 0;;) {
    const auto array = import_struct(*stream, stream->get_next);
    if (array->release == nullptr) return {.dtype = dtype, .chunks = chunks};
    if (array->length == 0) continue;
    const void* const bitmap = array->null_count == 0 ? nullptr : array->buffers[0];
    chunks.push_back({.data = static_cast<const char*>(array->buffers[1]) + (array->offset * size),
                      .first_row = first_row,
                      .row_count = array->length,
                      .stride = size,
                      .validity_bitmap = static_cast<const std::uint8_t*>(bitmap),
                      .validity_offset = array->offset});
    first_row += array->length;
    arrow_arrays_.push_back(array);
  }
}

void bind_table(py::module_& module) {
  py::class_<Table>(module, "Table")
      .def(py::init<const py::iterable&, std::int64_t>())
      .def_property_readonly(
          "shape",
          [](const Table& table) { return std::pair(table.rows().rows, table.rows().columns); })
      .def("read_rows", read_rows);
}

}  // namespace somite::python
