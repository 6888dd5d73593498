#include "statistics/pool.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <span>
#include <vector>

#include "base/errors.hpp"
#include "base/random.hpp"
#include "metric/metric_reader.hpp"
#include "statistics/limits.hpp"
#include "statistics/moments.hpp"

namespace somite {
namespace detail {
namespace {

constexpr Index max_pool_bytes = Index{96} << 20U;

Index get_value_size(const Pool& pool) { return pool.float64 ? 8 : 4; }

/// A large map may exceed `max_pool_bytes`, but only by a multiple of its own size.
Index compute_capacity(const Pool& pool, const Selection& rows, const Options& options) {
  const Index row_bytes = rows.values_per_row() * (get_value_size(pool) + (pool.sparse ? 8 : 0));
  const Index units = get_expected_unit_count(options);
  return std::max({std::min(max_pool_bytes / row_bytes, std::max(default_sample_size, 64 * units)),
                   8 * units, Index{256}});
}

void append_bytes(Pool& pool, const void* values, Index bytes) {
  const auto* const first = static_cast<const std::byte*>(values);
  pool.values.insert(pool.values.end(), first, first + bytes);
}

void append_nonzero(Pool& pool, Index column, double value) {
  if (value == 0) return;
  const auto float_value = static_cast<float>(value);
  append_bytes(pool, pool.float64 ? static_cast<const void*>(&value) : &float_value,
               get_value_size(pool));
  pool.column_indices.push_back(column);
}

void append_dense_row(Pool& pool, const Block& block, Index i) {
  const Index columns = block.source.rows->columns;
  if (!pool.sparse) return append_bytes(pool, block.untyped_row(i), columns * get_value_size(pool));
  for (Index c = 0; c < columns; ++c) append_nonzero(pool, c, block.value(i, c));
}

/// Removes, in place, the rows whose keys are not below the threshold.
void compact_pool(Pool& pool) {
  const Index count = std::ssize(pool.keys);
  if (count == 0) return;
  const Index size = get_value_size(pool);
  const Index columns = std::ssize(pool.values) / size / count;
  Index kept_count = 0;
  Index value_count = 0;
  for (Index i = 0, start = 0, end = 0; i < count; ++i, start = end) {
    end = pool.sparse ? pool.row_starts[i + 1] : start + columns;
    if (!(pool.keys[i] < pool.threshold)) continue;
    pool.keys[kept_count] = pool.keys[i];
    pool.weights[kept_count++] = pool.weights[i];
    if (value_count != start && end != start) {
      std::memmove(&pool.values[value_count * size], &pool.values[start * size],
                   (end - start) * size);
      if (pool.sparse)
        std::memmove(&pool.column_indices[value_count], &pool.column_indices[start],
                     (end - start) * sizeof(Index));
    }
    value_count += end - start;
    if (pool.sparse) pool.row_starts[kept_count] = value_count;
  }
  pool.keys.resize(kept_count);
  pool.weights.resize(kept_count);
  pool.values.resize(value_count * size);
  if (pool.sparse) {
    pool.row_starts.resize(kept_count + 1);
    pool.column_indices.resize(value_count);
  }
}

/// Lowers the threshold so that at most `capacity` of `keys` are below it. Reorders `keys`.
void lower_threshold(Pool& pool, std::vector<double>& keys) {
  if (std::ssize(keys) <= pool.capacity) return;
  std::nth_element(keys.begin(), keys.begin() + pool.capacity, keys.end());
  pool.threshold = std::min(pool.threshold, keys[pool.capacity]);
}

/// Appends the rows whose `get_key(i)` is below the threshold.
template <class GetKey>
void append_rows(Pool& pool, const Selection& rows, const GetKey& get_key) {
  const Index columns = rows.rows->columns;
  if (pool.sparse && pool.row_starts.empty()) pool.row_starts.push_back(0);
  const Index max_count = std::min(ceil_div(1 << 16, columns), rows.count);
  std::vector<Index> indices(max_count);
  RowReader reader(pool.float64);
  SparseRow sparse;
  for (Index i = 0; i < rows.count;) {
    Index count = 0;
    for (; i < rows.count && count < max_count; ++i) {
      indices[count] = i;
      count += static_cast<Index>(get_key(i) < pool.threshold);
    }
    for (Index& index : std::span(indices).first(count)) {
      pool.keys.push_back(get_key(index));
      pool.weights.push_back(rows.weight(index));
      index = rows.row(index);
    }
    Selection retained = rows;
    retained.count = count;
    retained.row_indices = indices.data();
    const bool copies_nonzeros = pool.sparse && rows.rows->is_sparse();
    const Block block = copies_nonzeros || count == 0 ? Block{retained} : reader.read(retained);
    for (Index n = 0; n < count; ++n) {
      if (copies_nonzeros) {
        sparse.read(*rows.rows, indices[n]);
        for (Index j = 0; j < sparse.count; ++j)
          append_nonzero(pool, sparse.columns[j], sparse.values[j]);
      } else {
        append_dense_row(pool, block, n);
      }
      if (pool.sparse) pool.row_starts.push_back(std::ssize(pool.column_indices));
    }
  }
}

/// Adds the rows to the sample. Their keys are ranked first, so that few rows are copied in vain.
template <class GetKey>
void insert_rows(Pool& pool, const Selection& rows, const GetKey& get_key) {
  const Index max_row_count = pool.capacity + (pool.capacity / 4);
  constexpr Index slice_size = Index{1} << 18U;
  for (Index first = 0; first < rows.count; first += slice_size) {
    const Selection slice = rows.slice(first, std::min(slice_size, rows.count - first));
    std::vector<double> keys(slice.count);
    Index count = 0;
    for (Index i = 0; i < slice.count; ++i) {
      keys[count] = get_key(first + i);
      count += static_cast<Index>(keys[count] < pool.threshold);
    }
    count += std::ssize(pool.keys);
    if (count > max_row_count) {
      keys.resize(count - std::ssize(pool.keys));
      keys.insert(keys.end(), pool.keys.begin(), pool.keys.end());
      lower_threshold(pool, keys);
      compact_pool(pool);
    }
    // Reserve the final size, because geometric growth would exceed the memory limit.
    if (!pool.sparse && count > max_row_count / 64)
      reserve_large(pool.values, max_row_count * rows.rows->columns * get_value_size(pool));
    append_rows(pool, slice, [&](Index i) { return get_key(first + i); });
  }
}

void insert_rows(Pool& pool, const Pool& other, Index columns) {
  const Rows view = get_rows_view(other, columns).weighted(other.weights);
  insert_rows(pool, Selection(view), [&](Index i) { return other.keys[i]; });
}

void widen_to_float64(Pool& pool, Index columns) {
  if (pool.float64) return;
  Pool converted{.capacity = pool.capacity,
                 .threshold = pool.threshold,
                 .float64 = true,
                 .sparse = pool.sparse};
  insert_rows(converted, pool, columns);
  pool = std::move(converted);
}

}  // namespace

Rows get_rows_view(const Pool& pool, Index columns) {
  const Index count = std::ssize(pool.keys);
  const Index values = pool.sparse ? std::ssize(pool.column_indices) : count * columns;
  if (std::ssize(pool.weights) != count ||
      std::ssize(pool.values) != values * get_value_size(pool) ||
      (pool.sparse &&
       (std::ssize(pool.row_starts) != count + 1 || pool.row_starts.back() != values))) {
    throw_invalid_argument("the arrays of a survey's pool have inconsistent sizes");
  }
  return {.data = pool.values.data(),
          .dtype = pool.float64 ? DType::float64 : DType::float32,
          .rows = count,
          .columns = columns,
          .row_stride = columns * get_value_size(pool),
          .column_stride = get_value_size(pool),
          .row_starts = pool.sparse ? pool.row_starts.data() : nullptr,
          .column_indices = pool.column_indices.data(),
          .index_dtype = DType::int64};
}

void trim_pool(Pool& pool) {
  if (std::ssize(pool.keys) > pool.capacity) {
    std::vector<double> keys = pool.keys;
    lower_threshold(pool, keys);
  }
  compact_pool(pool);
}

void extend_survey(Survey& survey, const Rows& chunk, const Options& options,
                   const SurveyPlan& plan, Executor& executor) {
  if (chunk.rows == 0) return;
  check_memory(get_expected_unit_count(options), chunk.columns);
  const Selection rows(chunk);
  if (chunk.device >=
      0) {  // The pool reads few rows at a time, and each download has a high latency.
    RowReader reader;
    const Index slice_size = ceil_div(Index{1} << 22U, chunk.columns);
    for (Index number = 0; number * slice_size < rows.count; ++number) {
      const Block block = reader.read(rows.nth_slice(number, slice_size));
      Rows copy = block.visit_type([&]<class T>(T) {
        return Rows::dense(block.row<T>(0), block.source.count, chunk.columns);
      });
      if (rows.weights != nullptr)
        copy.weights = chunk.weights.subspan(block.source.first, copy.rows);
      copy.first_row = block.source.global_index(0);
      extend_survey(survey, copy, options, plan, executor);
    }
    return;
  }
  survey.moments.merge(compute_moments(rows, options, executor));
  Pool& pool = survey.pool;
  if (pool.capacity == 0) {
    pool.float64 = needs_float64(chunk.dtype);
    pool.sparse = chunk.is_sparse();
    pool.capacity = compute_capacity(pool, rows, options);
  }
  if (needs_float64(chunk.dtype)) widen_to_float64(pool, chunk.columns);
  const Random random(plan.seed, Purpose::pool, plan.part);
  const auto get_key = [&](Index i) {
    return random.draw_uniform(chunk.first_row + i) / rows.weight(i);
  };
  // A partition keeps twice its proportional capacity, to allow for unequal sizes.
  const Index capacity = pool.capacity;
  if (plan.parts > 2) pool.capacity = std::max<Index>(2 * capacity / plan.parts, 64);
  insert_rows(pool, rows, get_key);
  if (plan.parts > 2) trim_pool(pool);
  pool.capacity = capacity;
}

}  // namespace detail

void Survey::merge(const Survey& other) {
  if (other.pool.capacity == 0) return;
  if (this == &other) detail::throw_invalid_argument("a survey cannot be merged with itself");
  if (pool.capacity == 0) {
    *this = other;
    return;
  }
  const auto columns = std::ssize(other.moments.mean);
  moments.merge(other.moments);
  if (other.pool.float64) detail::widen_to_float64(pool, columns);
  pool.threshold = std::min(pool.threshold, other.pool.threshold);
  detail::trim_pool(pool);
  detail::insert_rows(pool, other.pool, columns);
  detail::trim_pool(pool);
}

}  // namespace somite
