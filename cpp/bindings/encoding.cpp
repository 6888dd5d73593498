// An encoding as nested tuples, in the field order of somite._data's `SourceColumn` and
// `Dimension`.
#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "parameters.hpp"

namespace somite::python {
namespace {

constexpr auto kind_names =
    std::to_array<std::string_view>({"number", "list", "text", "code", "boolean"});

}  // namespace

Encoding parse_encoding(py::handle fields) {
  using Texts = std::vector<py::str>;
  const auto [columns, dimensions] = fields.cast<std::pair<py::iterable, py::iterable>>();
  Encoding encoding;
  for (const py::handle item : columns) {
    const auto [kind, list_size, levels, is_declared] =
        item.cast<std::tuple<std::string, std::int64_t, py::object, bool>>();
    SourceColumn& column = encoding.columns.emplace_back();
    column.kind = static_cast<ColumnKind>(std::ranges::find(kind_names, kind) - kind_names.begin());
    column.list_size = list_size;
    column.is_declared = is_declared;
    if (column.kind == ColumnKind::text) {
      column.levels = encode_names(levels.cast<Texts>());
    } else {
      column.codes = levels.cast<std::vector<double>>();
    }
  }
  for (const py::handle item : dimensions) {
    const auto [size, name, type, coordinates] =
        item.cast<std::tuple<std::int64_t, py::str, py::str, Texts>>();
    const std::vector<std::string> names = encode_names({name, type});
    encoding.dimensions.push_back({size, names[0], names[1], encode_names(coordinates)});
  }
  return encoding;
}

py::tuple format_encoding(const Encoding& encoding) {
  py::list columns;
  for (const SourceColumn& column : encoding.columns) {
    const py::object levels =
        column.kind == ColumnKind::text ? decode_names(column.levels) : py::cast(column.codes);
    columns.append(py::make_tuple(kind_names.at(static_cast<std::size_t>(column.kind)),
                                  column.list_size, levels, column.is_declared));
  }
  py::list dimensions;
  for (const Dimension& dimension : encoding.dimensions) {
    const py::list names = decode_names({dimension.name, dimension.coordinate_type});
    dimensions.append(
        py::make_tuple(dimension.size, names[0], names[1], decode_names(dimension.coordinates)));
  }
  return py::make_tuple(columns, dimensions);
}

}  // namespace somite::python
