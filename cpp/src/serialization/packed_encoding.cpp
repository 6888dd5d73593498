#include "serialization/packed_encoding.hpp"

namespace somite::detail {
namespace {

/// Returns the next `count` values, and advances `remaining`.
template <class T>
std::vector<T> take_values(std::span<const T>& remaining, std::int64_t count) {
  if (count < 0 || count > std::ssize(remaining))
    throw_damaged_file("the encoding's tensors have inconsistent lengths");
  const std::span<const T> values = remaining.first(count);
  remaining = remaining.subspan(count);
  return {values.begin(), values.end()};
}

}  // namespace

PackedEncoding pack_encoding(const Encoding& encoding) {
  PackedEncoding packed;
  for (const SourceColumn& column : encoding.columns) {
    packed.columns.push_back(static_cast<std::int64_t>(column.kind));
    packed.columns.push_back(column.list_size + std::ssize(column.levels) +
                             std::ssize(column.codes));
    packed.columns.push_back(column.is_declared ? 1 : 0);
    for (const std::string& level : column.levels) packed.levels.append(level);
    for (const double code : column.codes) packed.codes.push_back(code);
  }
  for (const Dimension& dimension : encoding.dimensions) {
    packed.dimensions.push_back(dimension.size);
    packed.dimensions.push_back(std::ssize(dimension.coordinates));
    packed.dimension_texts.append(dimension.name);
    packed.dimension_texts.append(dimension.coordinate_type);
    for (const std::string& text : dimension.coordinates) packed.dimension_texts.append(text);
  }
  return packed;
}

Encoding unpack_encoding(const PackedEncoding& packed) {
  Encoding encoding;
  const std::vector<std::string> all_levels = packed.levels.unpack();
  std::span<const std::string> levels = all_levels;
  std::span<const double> codes = packed.codes;
  for (std::span<const std::int64_t> remaining = packed.columns; !remaining.empty();) {
    const std::vector<std::int64_t> fields = take_values(remaining, 3);
    if (fields[0] < 0 || fields[0] > static_cast<std::int64_t>(ColumnKind::boolean))
      throw_damaged_file("encoding.columns has an unknown kind");
    SourceColumn& column = encoding.columns.emplace_back();
    column.kind = static_cast<ColumnKind>(fields[0]);
    column.is_declared = fields[2] != 0;
    if (column.kind == ColumnKind::text) {
      column.levels = take_values(levels, fields[1]);
    } else if (column.is_categorical()) {
      column.codes = take_values(codes, fields[1]);
    } else {
      column.list_size = fields[1];
    }
  }
  const std::vector<std::string> all_texts = packed.dimension_texts.unpack();
  std::span<const std::string> texts = all_texts;
  for (std::span<const std::int64_t> remaining = packed.dimensions; !remaining.empty();) {
    const std::vector<std::int64_t> fields = take_values(remaining, 2);
    const std::vector<std::string> names = take_values(texts, 2);
    encoding.dimensions.push_back({fields[0], names[0], names[1], take_values(texts, fields[1])});
  }
  if (!levels.empty() || !codes.empty() || !texts.empty())
    throw_damaged_file("the encoding has unused levels or coordinates");
  return encoding;
}

}  // namespace somite::detail
