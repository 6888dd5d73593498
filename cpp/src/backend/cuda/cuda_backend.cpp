#include "backend/cuda/cuda_backend.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "base/errors.hpp"
#include "statistics/covariance.hpp"
#include "statistics/pool.hpp"

namespace somite::detail {
namespace {

/// Describes rows that the host converts, in parallel, into the engine's transfer buffers.
cuda::RowBlock describe_host_rows(const Selection& rows, bool is_float64) {
  cuda::RowBlock block = describe_rows(rows, is_float64);
  block.read_rows = [rows, is_float64](Index first, Index count, void* out) {
    RowReader reader(is_float64);
    const Block values = reader.read(rows.slice(first, count));
    const Index columns = rows.rows->columns;
    const Index row_bytes = columns * (is_float64 ? 8 : 4);
    const Index run_length = values.stride == columns ? count : 1;
    for (Index i = 0; i < count; i += run_length)
      std::memcpy(static_cast<char*>(out) + (i * row_bytes), values.untyped_row(i),
                  run_length * row_bytes);
  };
  return block;
}

/// The CPU's readers name the row of an infinite value or a zero norm.
[[noreturn]] void throw_for_invalid_rows(const Selection& rows, const MetricSpace* space, Use use) {
  const Index columns = rows.rows->columns;
  const Index slice_size = ceil_div(1 << 18, columns);
  MetricReader reader(space, false, use);
  for (Index number = 0; number * slice_size < rows.count; ++number) {
    const Block block = reader.read(rows.nth_slice(number, slice_size));
    for (Index i = 0; i < block.source.count; ++i) {
      if (block.count_non_nan(i) < columns)
        throw UnsupportedOnDevice("missing values, as in row " +
                                  std::to_string(block.source.global_index(i)));
    }
  }
  throw_invalid_argument("one of rows ", rows.global_index(0), " to ",
                         rows.global_index(rows.count - 1),
                         " is too far from the map: its distance leaves the range of float64");
}

Index count_weighted_rows(const Selection& rows) {
  if (rows.weights == nullptr) return rows.count;
  return std::count_if(rows.weights, rows.weights + rows.count,
                       [](double weight) { return weight > 0; });
}

}  // namespace

CudaBackend::CudaBackend(int ordinal, Executor& executor)
    : ordinal_(ordinal), executor_(executor), engine_(ordinal) {
  engine_->set_parallel_for([&executor](Index count, Index item_bytes, const auto& body) {
    executor.for_ranges(count, 4 * item_bytes, body);
  });
}

template <class Process>
void CudaBackend::process_blocks(const Selection& rows, const MetricSpace* space, Use use, Index k,
                                 const Process& process, bool is_sampled) const {
  const Rows& view = *rows.rows;
  if (view.is_sparse()) throw UnsupportedOnDevice("sparse rows");
  if (k > 0) check_columns(view, codebook_.columns);
  if (space != nullptr) {
    if (!space->masked_columns.empty())
      throw UnsupportedOnDevice("missing values, as in column " +
                                std::to_string(space->masked_columns[0]));
    engine_->set_metric({space->scale, space->centering_direction, space->scaled_direction,
                         space->centers_uniformly});
  }
  const bool normalize = space != nullptr && space->is_angular();
  const bool is_float64 =
      normalize || needs_float64(view.dtype) || (k > 0 && codebook_.dtype == DType::float64);
  const bool is_resident = resident_values_ && rows.accelerator == this;
  const Index block_size =
      engine_->get_block_size(view.columns * (is_float64 ? 8 : 4), k > 0 ? codebook_.rows : 1, k);
  for (Index first = 0; first < rows.count; first += block_size) {
    const Selection slice = rows.slice(first, std::min(block_size, rows.count - first));
    cuda::RowBlock block =
        (is_resident || view.device == ordinal_ ? describe_rows : describe_host_rows)(slice,
                                                                                      is_float64);
    if (is_resident) {
      block.view = needs_float64(view.dtype)
                       ? Rows::dense(static_cast<const double*>(resident_values_.get()), view.rows,
                                     view.columns)
                       : Rows::dense(static_cast<const float*>(resident_values_.get()), view.rows,
                                     view.columns);
    }
    block.weights = slice.weights;
    block.normalize = normalize;
    block.is_training = use == Use::training;
    block.is_sampled = is_sampled;
    engine_->load_block(block);
    if (!process(first)) throw_for_invalid_rows(is_sampled ? Selection(view) : slice, space, use);
    if (k > 0) executor_.advance(first + slice.count, rows.count);
    executor_.poll();
  }
}

Selection CudaBackend::attach_rows(const Rows& rows) {
  Selection all(rows);
  all.accelerator = this;
  if (rows.device != ordinal_ && !rows.is_sparse() && rows.rows > 0)
    resident_values_ = engine_->upload_rows(describe_host_rows(all, needs_float64(rows.dtype)));
  return all;
}

void CudaBackend::set_codebook(const Rows& codebook, const MetricSpace& space,
                               std::uint64_t codebook_id) {
  space_ = &space;
  codebook_ = codebook;
  if (codebook_id == 0 || engine_.get_codebook_id() != codebook_id) engine_->set_codebook(codebook);
  engine_.get_codebook_id() = codebook_id;
}

void CudaBackend::search_all(const Selection& rows, const Matches& out,
                             Executor& /*executor*/) const {
  process_blocks(rows, space_, Use::query, out.k, [&](Index first) {
    const Matches block_out = out.from(first);
    return engine_->search_block(out.k, block_out.units, block_out.distances);
  });
}

void CudaBackend::accumulate_rows(const Selection& rows, Sums& sums, Executor& /*executor*/) const {
  accumulate_blocks(rows, sums, false);
}

void CudaBackend::accumulate_blocks(const Selection& rows, Sums& sums, bool is_sampled) const {
  if (sums.empty()) {
    engine_->clear_sums(origin_);
    sums = {.units = codebook_.rows,
            .columns = codebook_.columns,
            .origin = origin_,
            .weights = std::vector<double>(codebook_.rows),
            .errors = std::vector<double>(codebook_.rows)};
  }
  process_blocks(
      rows, space_, Use::training, 1, [&](Index) { return engine_->accumulate_block(); },
      is_sampled);
  engine_->download_sums(sums.weights.data(), sums.errors.data(), nullptr);
  sums.rows += static_cast<double>(count_weighted_rows(rows));
}

bool CudaBackend::prepare_sampler(const Selection& rows, std::span<const double> mean,
                                  Index max_sample_size, std::uint64_t seed) {
  if (rows.accelerator != this || rows.weights != nullptr ||
      !(resident_values_ || rows.rows->device == ordinal_))
    return false;
  seed_ = seed;
  const Index count = std::min(rows.count, std::max(default_sample_size, 2 * max_sample_size));
  engine_->select_candidates(rows.count, count, Random(seed, Purpose::candidates));
  const auto measure_block = [&](Index first) {
    engine_->measure_candidates(mean, first);
    return true;
  };
  process_blocks(rows.slice(0, count), space_, Use::query, 0, measure_block, count < rows.count);
  return true;
}

RowSample CudaBackend::draw_sample(Index count, Index epoch) {
  engine_->draw_sample(count, Random(seed_, Purpose::epoch, epoch));
  RowSample drawn{std::vector<Index>(count), std::vector<double>(count)};
  engine_->download_sample(count, drawn.rows.data(), drawn.weights.data());
  RowSample merged;
  for (Index n = 0; n < count; ++n) {
    if (n > 0 && drawn.rows[n] == merged.rows.back()) {
      merged.weights.back() += drawn.weights[n];
    } else {
      merged.rows.push_back(drawn.rows[n]);
      merged.weights.push_back(drawn.weights[n]);
    }
  }
  return merged;
}

void CudaBackend::accumulate_sample(const Selection& rows, Index count, Index epoch, Sums& sums) {
  engine_->draw_sample(count, Random(seed_, Purpose::epoch, epoch));
  accumulate_blocks(rows.slice(0, count), sums, true);
}

void CudaBackend::download_sums(Sums& sums) const {
  reserve_large(sums.values, sums.units * sums.columns);
  sums.values.resize(sums.units * sums.columns);
  engine_->download_sums(sums.weights.data(), sums.errors.data(), sums.values.data());
}

void CudaBackend::update_codebook(const cuda::SmoothingTaps& taps, double min_denominator) {
  engine_->update_codebook(taps, min_denominator);
}

void CudaBackend::download_codebook(Codebook& codebook) const {
  std::visit([&](auto& values) { engine_->download_codebook(values.data()); }, codebook);
}

Moments CudaBackend::compute_moments(const Selection& rows, const MetricSpace* space) const {
  Moments moments;
  std::vector<cuda::ColumnMoments> columns(rows.rows->columns);
  process_blocks(rows, space, Use::training, 0, [&](Index) {
    if (!engine_->compute_moments(columns.data())) return false;
    Moments block;
    for (const cuda::ColumnMoments& column : columns) {
      block.weight.push_back(column.weight);
      block.mean.push_back(column.mean);
      block.squares.push_back(column.squares);
      block.min.push_back(column.min);
      block.max.push_back(column.max);
    }
    moments.merge(block);
    return true;
  });
  moments.rows = rows.count;
  moments.counted = count_weighted_rows(rows);
  moments.total_weight = rows.weights != nullptr
                             ? std::accumulate(rows.weights, rows.weights + rows.count, 0.0)
                             : static_cast<double>(rows.count);
  return moments;
}

std::vector<double> CudaBackend::multiply_covariance(const Covariance& covariance,
                                                     std::span<const double> axes,
                                                     Index axis_count) const {
  std::vector<double> product(covariance.mean.size() * axis_count);
  process_blocks(covariance.rows, covariance.space, Use::query, 0, [&](Index) {
    engine_->add_covariance_product(covariance.mean, covariance.factor, axes, axis_count,
                                    product.data());
    return true;
  });
  return product;
}

std::vector<double> CudaBackend::compute_squared_distances(const Selection& rows,
                                                           const MetricSpace& space,
                                                           std::span<const double> point) const {
  std::vector<double> distances(rows.count);
  process_blocks(rows, &space, Use::query, 0, [&](Index first) {
    engine_->compute_squared_distances(point, &distances[first]);
    return true;
  });
  return distances;
}

}  // namespace somite::detail
