#include "data/row_reader.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>

#include "base/compiler.hpp"
#include "base/errors.hpp"
#include "data/columnar.hpp"
#include "data/row_cache.hpp"
#include "device/devices.hpp"
#include "kernels/kernels.hpp"

namespace somite::detail {

Index Block::count_non_nan(Index i) const {
  const Index columns = source.rows->columns;
  return visit_type([&]<class T>(T) {
    const T* const values = row<T>(i);
    const Index non_nan_count = get_kernels().for_type<T>().count_non_nan(values, columns);
    if (non_nan_count < 0) {
      const T* const infinite =
          std::find_if(values, values + columns, [](T value) { return std::isinf(value); });
      throw_invalid_argument("row ", source.global_index(i), ", column ", infinite - values,
                             " is infinite; use NaN for a missing value");
    }
    return non_nan_count;
  });
}

template <class T>
void RowReader::copy_rows(const Selection& rows, T* out) {
  const Rows& view = *rows.rows;
  const Index columns = view.columns;
  const auto get_row_address = [&](Index i) {
    return static_cast<const char*>(view.data) + (rows.row(i) * view.row_stride);
  };
  if (view.device >= 0) {
    cuda::download_rows(describe_rows(rows, sizeof(T) == 8), out);
  } else if (!view.source_columns.empty() || (rows.count >= 16 && is_stored_by_column(view))) {
    copy_columnar_rows(rows, out);
  } else if (view.is_sparse()) {
    std::fill_n(out, rows.count * columns, T{0});
    for (Index i = 0; i < rows.count; ++i) {
      sparse_.read(view, rows.row(i));
      for (Index j = 0; j < sparse_.count; ++j)
        out[(i * columns) + sparse_.columns[j]] = static_cast<T>(sparse_.values[j]);
    }
  } else if (rows.row_indices == nullptr && view.row_stride == columns * view.column_stride) {
    convert(get_row_address(0), view.dtype, view.column_stride, rows.count * columns, out);
  } else if (rows.row_indices == nullptr && columns < 8) {
    constexpr Index tile_height = 64;  // These rows stay cached across all columns.
    for (Index first = 0; first < rows.count; first += tile_height) {
      for (Index c = 0; c < columns; ++c) {
        const char* const column = get_row_address(first) + (c * view.column_stride);
        convert(column, view.dtype, view.row_stride, std::min(tile_height, rows.count - first),
                out + (first * columns) + c, columns);
      }
    }
  } else {
    const bool is_unconverted = view.column_stride == sizeof(T) &&
                                view.dtype == (sizeof(T) == 4 ? DType::float32 : DType::float64);
    // The hardware prefetches the remainder of a long row.
    const Index prefetch_step =
        std::max<Index>(64 / std::max<Index>(std::abs(view.column_stride), 1), 1);
    const Index last_prefetched = std::min(columns - 1, 8 * prefetch_step);
    const Index prefetch_distance = columns > 2 * prefetch_step ? 6 : 16;
    for (Index i = 0; i < rows.count; ++i) {
      const char* const later_row =
          get_row_address(std::min(i + prefetch_distance, rows.count - 1));
      for (Index c = 0; c < last_prefetched; c += prefetch_step)
        SOMITE_PREFETCH(later_row + (c * view.column_stride));
      SOMITE_PREFETCH(later_row + (last_prefetched * view.column_stride));
      if (is_unconverted) {
        std::memcpy(out + (i * columns), get_row_address(i), columns * sizeof(T));
      } else {
        convert(get_row_address(i), view.dtype, view.column_stride, columns, out + (i * columns));
      }
    }
  }
}

Block RowReader::read_copy(const Selection& rows) {
  const Index columns = rows.rows->columns;
  const bool is_f64 = force_f64_ || needs_float64(rows.rows->dtype);
  const Block block{rows, values_.reserve(ceil_div(rows.count * columns, is_f64 ? 1 : 2)), columns,
                    is_f64};
  block.visit_type([&]<class T>(T) {
    Index cached_count = 0;
    if (rows.cache != nullptr) {
      Selection cached(rows.cache->view());
      cached.row_indices = cache_indices_.reserve(rows.count);
      cached.count = cached_count = rows.cache->find_rows(rows, cache_indices_.data());
      copy_rows(cached, get_copy<T>());
    }
    copy_rows(rows.slice(cached_count, rows.count - cached_count),
              get_copy<T>() + (cached_count * columns));
  });
  return block;
}

bool RowReader::can_alias(const Rows& view) const {
  const bool is_f64 = view.dtype == DType::float64;
  const Index size = is_f64 ? 8 : 4;
  const bool has_kernel_type = is_f64 || (view.dtype == DType::float32 && !force_f64_);
  const bool is_aligned =
      ((reinterpret_cast<std::uintptr_t>(view.data) | view.row_stride) & (size - 1)) == 0;
  return has_kernel_type && is_aligned && !view.is_sparse() && view.column_stride == size &&
         view.device < 0;
}

Block RowReader::read_indirectly(const Selection& rows) {
  const Rows& view = *rows.rows;
  const bool is_f64 = view.dtype == DType::float64;
  const Index first = rows.row_indices != nullptr ? 0 : rows.first;
  return {.source = rows,
          .data = static_cast<const char*>(view.data) + (first * view.row_stride),
          .stride = is_f64 ? view.row_stride / 8 : view.row_stride / 4,
          .f64 = is_f64,
          .row_indices = rows.row_indices};
}

Block RowReader::read(const Selection& rows) {
  return rows.row_indices == nullptr && can_alias(*rows.rows) ? read_indirectly(rows)
                                                              : read_copy(rows);
}

}  // namespace somite::detail
