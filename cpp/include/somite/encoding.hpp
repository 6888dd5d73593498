// How the source columns of a table become the numeric columns of a map.
#pragma once

#include <cstdint>
#include <somite/export.hpp>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace somite {

/// The content of a source column. The last three are categorical, with levels of that type.
enum class ColumnKind : std::uint8_t { number, list, text, code, boolean };

/// One column of the table that a map was trained on.
struct SOMITE_API SourceColumn {
  ColumnKind kind = ColumnKind::number;
  std::int64_t list_size = 0;         ///< For `list`: the number of values in each row.
  std::vector<std::string> levels{};  ///< For `text`: distinct, in UTF-8.
  std::vector<double> codes{};        ///< For `code` and `boolean`: the distinct levels.
  bool is_declared = false;           ///< Whether Python's `categorical` parameter named it.

  [[nodiscard]] bool is_categorical() const { return kind >= ColumnKind::text; }
  /// Returns the number of encoded columns: 1, `list_size`, or one per level and at least 1.
  [[nodiscard]] std::int64_t get_width() const;
  bool operator==(const SourceColumn&) const = default;
};

/// One axis of a row that is a field or an image. The row stores it in row-major order.
struct Dimension {
  std::int64_t size = 0;
  std::string name{};                      ///< Empty if the data had no named dimensions.
  std::string coordinate_type{};           ///< The NumPy type of the coordinates.
  std::vector<std::string> coordinates{};  ///< As text: one per index, or none.
  bool operator==(const Dimension&) const = default;
};

/// The value of a source column in one row: null, a number, a text level, or a list.
using Cell = std::variant<std::monostate, double, std::string_view, std::span<const double>>;

/// The source columns are encoded in order, each as consecutive columns of the map. A categorical
/// column becomes one indicator per level, which are all NaN for a null or an unknown level.
struct SOMITE_API Encoding {
  std::vector<SourceColumn> columns{};  ///< Empty if every column is a number.
  std::vector<Dimension> dimensions{};  ///< Empty if a row is a plain vector.

  /// Returns the first encoded column of each source column, followed by `column_count`. Throws
  /// std::invalid_argument unless the encoding has that many encoded columns.
  [[nodiscard]] std::vector<std::int64_t> get_offsets(std::int64_t column_count) const;
  /// Returns the encoded row for one cell per source column. Throws std::invalid_argument for
  /// another cell count, or a cell of the wrong type.
  [[nodiscard]] std::vector<double> encode_row(std::span<const Cell> cells) const;
  bool operator==(const Encoding&) const = default;
};

}  // namespace somite
