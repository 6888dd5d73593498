#include "data/encoding.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <limits>

#include "base/errors.hpp"

namespace somite {
namespace detail {
namespace {

constexpr Index max_column_count = Index{1} << 31U;

template <class T>
bool are_distinct(std::vector<T> values) {
  std::sort(values.begin(), values.end());
  return std::adjacent_find(values.begin(), values.end()) == values.end();
}

bool is_valid_column(const SourceColumn& column) {
  const ColumnKind kind = column.kind;
  const auto is_valid_code = [kind](double code) {
    return kind == ColumnKind::boolean ? code == 0 || code == 1
                                       : kind == ColumnKind::code && std::isfinite(code);
  };
  return kind <= ColumnKind::boolean &&
         (kind == ColumnKind::list ? column.list_size > 0 && column.list_size < max_column_count
                                   : column.list_size == 0) &&
         (kind == ColumnKind::text || column.levels.empty()) && are_distinct(column.levels) &&
         std::ranges::all_of(column.codes, is_valid_code) && are_distinct(column.codes);
}

/// Writes nothing for a missing value. Returns false if `cell` has the wrong type or length.
bool encode_cell(const SourceColumn& column, const Cell& cell, std::span<double> out) {
  const auto write_indicators = [&](const auto& levels, const auto& value) {
    const auto level = std::find(levels.begin(), levels.end(), value);
    if (level == levels.end()) return;
    std::ranges::fill(out, 0);
    out[level - levels.begin()] = 1;
  };
  if (const auto* const text = std::get_if<std::string_view>(&cell)) {
    write_indicators(column.levels, *text);
    return column.kind == ColumnKind::text;
  }
  if (const auto* const number = std::get_if<double>(&cell)) {
    if (column.kind == ColumnKind::number) out[0] = *number;
    write_indicators(column.codes, *number);
    return std::isnan(*number) ||
           (column.kind != ColumnKind::text && column.kind != ColumnKind::list);
  }
  if (const auto* const list = std::get_if<std::span<const double>>(&cell)) {
    if (column.kind != ColumnKind::list || list->size() != out.size()) return false;
    std::ranges::copy(*list, out.begin());
  }
  return true;
}

}  // namespace

void validate_encoding(const Encoding& encoding) {
  for (Index c = 0; c < std::ssize(encoding.columns); ++c) {
    if (!is_valid_column(encoding.columns[c]))
      throw_invalid_argument("source column ", c,
                             " has repeated levels, or fields that do not match its kind");
  }
  Index value_count = 1;
  for (const Dimension& dimension : encoding.dimensions) {
    if (dimension.size < 1 || dimension.size > max_column_count / value_count ||
        !(dimension.coordinates.empty() || std::ssize(dimension.coordinates) == dimension.size)) {
      throw_invalid_argument("a dimension has size ", dimension.size, " and ",
                             dimension.coordinates.size(), " coordinates");
    }
    value_count *= dimension.size;
  }
  if (!encoding.columns.empty() && !encoding.dimensions.empty())
    throw_invalid_argument("an encoding cannot have both source columns and dimensions");
}

std::vector<double> expand_source_values(const Encoding& encoding,
                                         const std::vector<double>& values) {
  if (encoding.columns.size() != values.size()) return values;
  std::vector<double> expanded;
  for (std::size_t c = 0; c < values.size(); ++c)
    expanded.insert(expanded.end(), encoding.columns[c].get_width(), values[c]);
  return expanded;
}

std::vector<Index> list_indicators(const Encoding& encoding, Index skipped_count) {
  std::vector<Index> indicators;
  Index first = 0;
  for (const SourceColumn& column : encoding.columns) {
    for (Index c = skipped_count; column.is_categorical() && c < column.get_width(); ++c)
      indicators.push_back(first + c);
    first += column.get_width();
  }
  return indicators;
}

}  // namespace detail

std::int64_t SourceColumn::get_width() const {
  return std::max<std::int64_t>({1, list_size, std::ssize(levels), std::ssize(codes)});
}

std::vector<std::int64_t> Encoding::get_offsets(std::int64_t column_count) const {
  std::vector<std::int64_t> offsets{0};
  for (std::int64_t c = 0; c < (columns.empty() ? column_count : std::ssize(columns)); ++c)
    offsets.push_back(offsets.back() + (columns.empty() ? 1 : columns[c].get_width()));
  std::int64_t expected_count = dimensions.empty() ? offsets.back() : 1;
  for (const Dimension& dimension : dimensions) expected_count *= dimension.size;
  if (expected_count != column_count) {
    detail::throw_invalid_argument("the data has ", column_count, " columns, but the encoding has ",
                                   expected_count);
  }
  return offsets;
}

std::vector<double> Encoding::encode_row(std::span<const Cell> cells) const {
  if (!columns.empty() && cells.size() != columns.size()) {
    detail::throw_invalid_argument("the row has ", cells.size(), " cells, but the map has ",
                                   columns.size(), " source columns");
  }
  const SourceColumn number_column;
  std::vector<double> row;
  for (std::size_t c = 0; c < cells.size(); ++c) {
    const SourceColumn& column = columns.empty() ? number_column : columns[c];
    row.insert(row.end(), column.get_width(), std::numeric_limits<double>::quiet_NaN());
    if (!detail::encode_cell(column, cells[c], std::span(row).last(column.get_width()))) {
      detail::throw_invalid_argument("cell ", c, " must be ",
                                     column.kind == ColumnKind::text ? "text"
                                     : column.kind == ColumnKind::list
                                         ? "a list of length " + std::to_string(column.list_size)
                                         : "a number");
    }
  }
  return row;
}

}  // namespace somite
