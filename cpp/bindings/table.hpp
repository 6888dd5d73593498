// The columns of a data frame, read in place.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "bindings.hpp"

namespace somite::python {

/// A columnar view that keeps its arrays alive. Construction and destruction require the GIL.
class Table {
 public:
  /// Each column is `(values, mask, level_count)`: see _core.pyi.
  Table(const py::iterable& columns, std::int64_t row_count);
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;

  [[nodiscard]] const Rows& rows() const { return rows_; }

 private:
  Column view_array(const py::array& values, const py::object& mask);
  Column view_arrow_stream(const py::capsule& capsule);

  std::vector<py::object> numpy_arrays_;
  std::vector<std::shared_ptr<void>> arrow_arrays_;
  std::vector<std::vector<ColumnChunk>> chunks_;
  std::vector<Column> columns_;
  Rows rows_;
};

}  // namespace somite::python
