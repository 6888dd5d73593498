// Reads a columnar view, whose columns are separate arrays, as rows.
#pragma once

#include "data/selection.hpp"

namespace somite::detail {

/// Throws unless the view's `source_columns` match its shape and element type.
void check_source_columns(const Rows& rows);

/// Returns whether `rows` is in host memory, and is columnar or a column-major matrix.
bool is_stored_by_column(const Rows& rows);

/// For a view that `is_stored_by_column`. Writes the selected rows in row-major order, with NaN for
/// nulls and indicators for levels.
template <class T>
void copy_columnar_rows(const Selection& rows, T* out);

}  // namespace somite::detail
