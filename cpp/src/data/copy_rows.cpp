#include <algorithm>
#include <iterator>
#include <somite/rows.hpp>

#include "base/errors.hpp"
#include "data/row_reader.hpp"

namespace somite {
namespace detail {
namespace {

template <class T>
void copy_indexed_rows(const Rows& view, std::span<const Index> indices, std::span<T> out) {
  Selection rows(view);
  rows.count = std::ssize(indices);
  rows.weights = nullptr;
  if (std::ssize(out) != rows.count * view.columns)
    throw_invalid_argument("the output has size ", out.size(), ", expected ",
                           rows.count * view.columns);
  rows.first = indices.empty() ? 0 : indices[0];
  for (Index i = 0; i < rows.count; ++i) {
    if (indices[i] < 0 || indices[i] >= view.rows)
      throw_invalid_argument("row ", indices[i], " is out of range for ", view.rows, " rows");
    if (indices[i] != rows.first + i) rows.row_indices = indices.data();
  }
  RowReader reader(sizeof(T) == 8);
  const Index block_size = std::max<Index>(16384 / view.columns, 64);
  for (Index index = 0; index * block_size < rows.count; ++index) {
    const Block block = reader.read_copy(rows.nth_slice(index, block_size));
    convert(block.data, block.f64 ? DType::float64 : DType::float32, block.f64 ? 8 : 4,
            block.source.count * view.columns, &out[index * block_size * view.columns]);
  }
}

}  // namespace
}  // namespace detail

void copy_rows(const Rows& rows, std::span<const std::int64_t> row_indices, std::span<float> out) {
  detail::copy_indexed_rows(rows, row_indices, out);
}

void copy_rows(const Rows& rows, std::span<const std::int64_t> row_indices, std::span<double> out) {
  detail::copy_indexed_rows(rows, row_indices, out);
}

}  // namespace somite
