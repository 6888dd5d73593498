#include "data/columnar.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <iterator>
#include <limits>
#include <vector>

#include "base/compiler.hpp"
#include "base/errors.hpp"
#include "kernels/kernels.hpp"

namespace somite::detail {
namespace {

constexpr Index max_tile_height = 256;
constexpr Index group_width = 4;  // Columns that are too few for `transpose_columns`.

template <class T>
constexpr T missing_value = std::numeric_limits<T>::quiet_NaN();

const ColumnChunk& find_chunk(const Column& column, Index row) {
  if (column.chunks.size() == 1) return column.chunks[0];
  const auto is_before = [](Index index, const ColumnChunk& chunk) {
    return index < chunk.first_row;
  };
  return *std::prev(std::upper_bound(column.chunks.begin(), column.chunks.end(), row, is_before));
}

const char* get_value_address(const ColumnChunk& chunk, Index row) {
  return static_cast<const char*>(chunk.data) + ((row - chunk.first_row) * chunk.stride);
}

/// Prefetches the next tile, because the hardware prefetcher follows only a few columns at once.
/// GCC removes a call of a function that only prefetches, unless it is inlined.
SOMITE_INLINE void prefetch_rows(const ColumnChunk& chunk, Index row, Index count) {
  if (chunk.stride > 8) return;
  const char* const values = get_value_address(chunk, row);
  const Index size = std::min(count, chunk.first_row + chunk.row_count - row) * chunk.stride;
  for (Index offset = 0; offset < size; offset += 64) SOMITE_PREFETCH(values + offset, 0, 2);
}

bool has_nulls(const ColumnChunk& chunk) {
  return chunk.null_mask != nullptr || chunk.validity_bitmap != nullptr;
}

bool is_null_row(const ColumnChunk& chunk, Index row) {
  if (chunk.null_mask != nullptr) return chunk.null_mask[row - chunk.first_row] != 0;
  const auto bit = static_cast<std::uint64_t>(chunk.validity_offset + row - chunk.first_row);
  return chunk.validity_bitmap != nullptr &&
         (chunk.validity_bitmap[bit / 8] & (1U << (bit % 8))) == 0;
}

/// Overwrites the values of the null rows among the `count` rows from `row`.
template <class T>
void mark_nulls(const ColumnChunk& chunk, Index row, Index count, T* values) {
  if (chunk.null_mask != nullptr) {
    const std::uint8_t* const mask = chunk.null_mask + (row - chunk.first_row);
    for (Index i = 0; i < count; ++i) values[i] = mask[i] != 0 ? missing_value<T> : values[i];
  } else if (chunk.validity_bitmap != nullptr) {
    const Index first_bit = chunk.validity_offset + row - chunk.first_row;
    for (Index byte = first_bit / 8; 8 * byte < first_bit + count; ++byte) {
      for (unsigned nulls = chunk.validity_bitmap[byte] ^ 0xFFU; nulls != 0; nulls &= nulls - 1) {
        const Index i = (8 * byte) + std::countr_zero(nulls) - first_bit;
        if (i >= 0 && i < count) values[i] = missing_value<T>;
      }
    }
  }
}

/// Copies the elements first, so that the cache misses overlap and the type is dispatched once.
template <Index size, class T>
void gather_values(const Column& column, const Selection& tile, T* out) {
  std::array<char, size * max_tile_height> bytes;  // NOLINT(*-member-init)
  const Index* const rows = tile.row_indices;
  const Index count = tile.count;
  for (Index first = 0, end = 0; first < count; first = end) {
    // A run of rows in one chunk. Samples are sorted, so their runs are long.
    const ColumnChunk chunk = find_chunk(column, rows[first]);
    const auto is_in_chunk = [&](Index row) {
      return static_cast<std::uint64_t>(row - chunk.first_row) <
             static_cast<std::uint64_t>(chunk.row_count);
    };
    end = column.chunks.size() == 1
              ? count
              : std::find_if_not(rows + first, rows + count, is_in_chunk) - rows;
    for (Index i = first; i < end; ++i) SOMITE_PREFETCH(get_value_address(chunk, rows[i]), 0, 2);
    for (Index i = first; i < end; ++i)
      std::memcpy(&bytes[i * size], get_value_address(chunk, rows[i]), size);
    convert(&bytes[first * size], column.dtype, size, end - first, out + first);
    for (Index i = first; has_nulls(chunk) && i < end; ++i)
      out[i] = is_null_row(chunk, rows[i]) ? missing_value<T> : out[i];
  }
}

/// Returns one value for each row of `tile`: in place if the layout allows, else in `buffer`.
template <class T>
const T* read_values(const Column& column, const Selection& tile, T* buffer) {
  if (tile.row_indices != nullptr) {
    constexpr std::array by_log_size{gather_values<1, T>, gather_values<2, T>, gather_values<4, T>,
                                     gather_values<8, T>};
    const auto size = static_cast<unsigned>(get_element_size(column.dtype));
    by_log_size.at(std::countr_zero(size))(column, tile, buffer);
    return buffer;
  }
  for (Index done = 0, count = 0; done < tile.count; done += count) {
    const Index row = tile.first + done;
    const ColumnChunk& chunk = find_chunk(column, row);
    count = std::min(tile.count - done, chunk.first_row + chunk.row_count - row);
    const char* const values = get_value_address(chunk, row);
    prefetch_rows(chunk, row + count, count);
    if (count == tile.count && column.dtype == dtype_of<T>() && chunk.stride == sizeof(T) &&
        !has_nulls(chunk) && reinterpret_cast<std::uintptr_t>(values) % sizeof(T) == 0)
      return reinterpret_cast<const T*>(values);
    convert(values, column.dtype, chunk.stride, count, buffer + done);
    mark_nulls(chunk, row, count, buffer + done);
  }
  return buffer;
}

/// Copies `columns`, each of which has one number per row.
template <class T>
void copy_numbers(std::span<const Column> columns, const Selection& tile, T* out) {
  const Index stride = tile.rows->columns;
  const Index count = std::ssize(columns);
  const TypedKernels<T>& kernels = get_kernels().for_type<T>();
  const Index vector_size = kernels.panel_width / 4;
  const bool uses_kernel = std::min(count, tile.count) >= vector_size;
  const Index width = uses_kernel ? vector_size : (count >= group_width ? group_width : 1);
  constexpr Index max_width = max_lanes * 2 / sizeof(T);
  alignas(64) std::array<std::array<T, max_tile_height>, max_width> buffers;  // NOLINT(*-init)
  std::array<const T*, max_width> values{};
  for (Index next = 0; next < count; next += width) {
    const Index first = std::min(next, count - width);
    // The last group overlaps the one before, whose values it reuses.
    for (Index c = next; c < first + width; ++c)
      values[c % width] = read_values(columns[c], tile, buffers[c % width].data());
    std::rotate(values.begin(), values.begin() + (first % width), values.begin() + width);
    if (uses_kernel) {
      kernels.transpose_columns(values.data(), tile.count, stride, out + first);
    } else if (width == group_width) {
      for (Index i = 0; i < tile.count; ++i) {
        const std::array row{values[0][i], values[1][i], values[2][i], values[3][i]};
        std::memcpy(out + (i * stride) + first, row.data(), sizeof(row));
      }
    } else {
      for (Index i = 0; i < tile.count; ++i) out[(i * stride) + first] = values[0][i];
    }
  }
}

/// `out` is already zero.
template <class T>
void write_indicators(const T* levels, Index width, Index count, Index stride, T* out) {
  const auto level_count = static_cast<T>(width);
  for (Index i = 0; i < count; ++i) {
    if (levels[i] >= 0 && levels[i] < level_count) {
      out[(i * stride) + static_cast<Index>(levels[i])] = 1;
    } else {
      std::fill_n(out + (i * stride), width, missing_value<T>);
    }
  }
}

template <class T>
void copy_lists(const Column& column, const Selection& tile, Index stride, T* out) {
  const Index size = get_element_size(column.dtype);
  for (Index i = 0; i < tile.count; ++i) {
    const ColumnChunk& chunk = find_chunk(column, tile.row(i));
    T* const list = out + (i * stride);
    convert(get_value_address(chunk, tile.row(i)), column.dtype, size, column.width, list);
    if (is_null_row(chunk, tile.row(i))) std::fill_n(list, column.width, missing_value<T>);
  }
}

template <class T>
void copy_tile(std::span<const Column> columns, const Selection& tile, T* out) {
  const Index stride = tile.rows->columns;
  const auto is_number = [](const Column& column) {
    return column.width == 1 && !column.is_categorical;
  };
  while (!columns.empty()) {
    const Column& column = columns[0];
    const Index number_count = std::ranges::find_if_not(columns, is_number) - columns.begin();
    if (number_count > 0) {
      copy_numbers(columns.first(number_count), tile, out);
    } else if (column.is_categorical) {
      std::array<T, max_tile_height> buffer;  // NOLINT(*-member-init)
      write_indicators(read_values(column, tile, buffer.data()), column.width, tile.count, stride,
                       out);
    } else {
      copy_lists(column, tile, stride, out);
    }
    out += std::max(number_count, column.width);
    columns = columns.subspan(std::max<Index>(number_count, 1));
  }
}

}  // namespace

void check_source_columns(const Rows& rows) {
  Index total_width = 0;
  for (const Column& column : rows.source_columns) {
    Index row_count = 0;
    bool is_valid = column.width > 0 && column.width <= rows.columns;
    for (const ColumnChunk& chunk : column.chunks) {
      is_valid = is_valid && chunk.first_row == row_count && chunk.row_count >= 0 &&
                 (chunk.data != nullptr || chunk.row_count == 0);
      row_count += chunk.row_count;
    }
    if (!is_valid || row_count != rows.rows) {
      throw_invalid_argument("source column ", &column - rows.source_columns.data(),
                             " must have a positive width, and consecutive chunks of ", rows.rows,
                             " rows in total");
    }
    total_width += column.width;
  }
  if (total_width != rows.columns || rows.dtype > DType::float64 || rows.is_sparse() ||
      rows.device >= 0 || rows.column_stride != 0) {
    throw_invalid_argument("a columnar view must be as Rows::from_columns returns it");
  }
}

bool is_stored_by_column(const Rows& rows) {
  return !rows.source_columns.empty() ||
         (rows.device < 0 && !rows.is_sparse() && rows.columns > 1 &&
          std::abs(rows.row_stride) < std::abs(rows.column_stride));
}

template <class T>
void copy_columnar_rows(const Selection& rows, T* out) {
  const Rows& view = *rows.rows;
  const Index columns = view.columns;
  std::vector<ColumnChunk> matrix_chunks(view.source_columns.empty() ? columns : 0);
  std::vector<Column> matrix_columns(matrix_chunks.size());
  for (Index c = 0; c < std::ssize(matrix_chunks); ++c) {
    matrix_chunks[c] = {static_cast<const char*>(view.data) + (c * view.column_stride), 0,
                        view.rows, view.row_stride};
    matrix_columns[c] = {view.dtype, {&matrix_chunks[c], 1}};
  }
  const std::span<const Column> source_columns =
      view.source_columns.empty() ? matrix_columns : view.source_columns;
  // Sampled rows miss the cache, and more misses overlap in a long run.
  const Index min_tile_height = rows.row_indices != nullptr ? max_tile_height : 64;
  // A tile of about 32 kB stays in the L1 cache while all of its columns are written.
  const Index tile_height = std::clamp<Index>(32768 / (columns * Index{sizeof(T)}) / 32 * 32,
                                              min_tile_height, max_tile_height);
  const bool has_categories = std::ranges::any_of(
      source_columns, [](const Column& column) { return column.is_categorical; });
  for (Index index = 0; index * tile_height < rows.count; ++index) {
    const Selection tile = rows.nth_slice(index, tile_height);
    T* const tile_out = out + (index * tile_height * columns);
    if (has_categories) std::fill_n(tile_out, tile.count * columns, T{0});
    copy_tile(source_columns, tile, tile_out);
  }
}

template void copy_columnar_rows(const Selection&, float*);
template void copy_columnar_rows(const Selection&, double*);

}  // namespace somite::detail
