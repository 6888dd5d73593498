#include "statistics/sampler.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "metric/metric_reader.hpp"
#include "statistics/accelerator.hpp"
#include "statistics/pool.hpp"

namespace somite::detail {
namespace {

/// Candidates and draws are processed in chunks of this size, which fixes the order of the sums.
constexpr Index chunk_size = 2048;
/// `draw` compares this number of candidates at once.
constexpr Index window_size = 8;

/// Runs `body(chunk, first, end)` over `count` items.
template <class Body>
void for_each_chunk(Index count, Executor& executor, const Body& body) {
  executor.for_ranges(ceil_div(count, chunk_size), 256 * chunk_size, [&](Index first, Index end) {
    for (Index chunk = first; chunk < end; ++chunk)
      body(chunk, chunk * chunk_size, std::min(count, (chunk + 1) * chunk_size));
  });
}

void append_row(RowSample& sample, Index row, double weight) {
  if (!sample.rows.empty() && sample.rows.back() == row) {
    sample.weights.back() += weight;
  } else {
    sample.rows.push_back(row);
    sample.weights.push_back(weight);
  }
}

/// Writes each row's squared distance from the mean.
void compute_squared_distances(const Selection& rows, const MetricSpace& space,
                               std::span<const double> mean, double* squares, Executor& executor) {
  if (rows.accelerator != nullptr) {
    std::ranges::copy(rows.accelerator->compute_squared_distances(rows, space, mean), squares);
    return;
  }
  const Index columns = space.columns();
  const double mean_squares =
      get_kernels().get_exact_reduction(Reduction::squared_l2, true, true, false)(
          mean.data(), space.zeros.data(), space.scale.data(), columns);
  const Index block_rows = std::max<Index>(1, 8192 / columns);
  executor.for_ranges(rows.count, 8 * (rows.values_per_row() + 32), [&](Index first, Index end) {
    MetricReader reader(&space, false, Use::training);
    SparseRow row;
    for (Index i = first; space.supports_nonzeros(rows) && i < end; ++i) {
      reader.read(rows, i, row);
      double total = mean_squares;
      for (Index j = 0; j < row.count; ++j) {
        const Index c = row.columns[j];
        const double value = std::isnan(row.values[j]) ? mean[c] : row.values[j];
        total += value * (value - (2 * mean[c])) * std::pow(space.scale[c], 2);
      }
      squares[i] = std::max(total, 0.0);
    }
    for (Index start = first; !space.supports_nonzeros(rows) && start < end; start += block_rows) {
      const Block block = reader.read(rows.slice(start, std::min(block_rows, end - start)));
      const ExactReduction distance =
          get_kernels().get_exact_reduction(Reduction::squared_l2, block.f64, true, true);
      for (Index i = 0; i < block.source.count; ++i)
        squares[start + i] =
            distance(block.untyped_row(i), mean.data(), space.scale.data(), columns);
    }
  });
}

}  // namespace

RowSample draw_stratified_sample(const Selection& rows, Index count, const Random& random) {
  RowSample sample;
  sample.rows.reserve(std::min(count, rows.count));
  sample.weights.reserve(std::min(count, rows.count));
  if (rows.count <= count) {
    for (Index i = 0; i < rows.count; ++i) {
      if (rows.weight(i) > 0) append_row(sample, rows.row(i), rows.weight(i));
    }
    return sample;
  }
  const double total = rows.weights != nullptr
                           ? std::accumulate(rows.weights, rows.weights + rows.count, 0.0)
                           : static_cast<double>(rows.count);
  const double stratum = total / static_cast<double>(count);
  Index i = 0;
  double cumulative = rows.weight(0);
  for (Index n = 0; n < count; ++n) {
    const double position = (static_cast<double>(n) + random.draw_uniform(n)) * stratum;
    if (rows.weights == nullptr) i = std::min(static_cast<Index>(position), rows.count - 1);
    while (rows.weights != nullptr && cumulative <= position && i + 1 < rows.count)
      cumulative += rows.weights[++i];
    if (rows.weight(i) > 0) append_row(sample, rows.row(i), stratum);
  }
  return sample;
}

void Sampler::draw_candidates(const Selection& rows, Index max_count, Executor& executor) {
  const Random random(seed_, Purpose::candidates);
  if (rows.weights != nullptr) {
    const RowSample sample = draw_stratified_sample(rows, max_count, random);
    candidate_count_ = std::ssize(sample.rows);
    std::ranges::copy(sample.rows, rows_.reserve(candidate_count_));
    std::ranges::copy(sample.weights, weights_.reserve(candidate_count_));
    return;
  }
  // As `draw_stratified_sample`, but in parallel. A row that is drawn twice is two candidates.
  candidate_count_ = std::min(rows.count, max_count);
  rows_.reserve(candidate_count_);
  weights_.reserve(candidate_count_);
  const double stratum = static_cast<double>(rows.count) / static_cast<double>(candidate_count_);
  for_each_chunk(candidate_count_, executor, [&](Index, Index first, Index end) {
    for (Index n = first; n < end; ++n) {
      const double position = (static_cast<double>(n) + random.draw_uniform(n)) * stratum;
      rows_[n] =
          rows.row(stratum == 1 ? n : std::min(static_cast<Index>(position), rows.count - 1));
      weights_[n] = stratum;
    }
  });
}

Sampler::Sampler(const Selection& rows, const MetricSpace& space, std::span<const double> mean,
                 Index max_sample_size, std::uint64_t seed, Executor& executor)
    : seed_(seed) {
  const Index max_count = std::max(default_sample_size, 2 * max_sample_size);
  draw_candidates(rows, max_count, executor);
  const Index count = candidate_count_;
  // Of the 32 MB that a fit may use, the accumulation retains four blocks of converted rows, each
  // of up to 16384 rows or 4 MB. The candidates and a sample need about 32 bytes per candidate.
  const Index row_bytes = space.columns() * (needs_float64(rows.rows->dtype) ? 8 : 4);
  const Index search_bytes = std::clamp<Index>(row_bytes * 16384 * 4, 6 << 20, 16 << 20);
  const Index max_cache_bytes =
      max_sample_size > 0 ? (Index{28} << 20U) - search_bytes - (32 * count) : 0;
  cache_.emplace(*rows.rows, std::span(rows_.data(), count), max_cache_bytes);
  executor.for_ranges(
      ceil_div(cache_->row_count(), 256), 256 * 64 * space.columns(), [&](Index first, Index end) {
        cache_->fill_rows(rows, 256 * first, std::min(256 * end, cache_->row_count()));
      });
  Selection candidates = attach_cache(rows);
  if (count < rows.count || rows.count > max_count) {
    candidates.count = count;
    candidates.row_indices = rows_.data();
    candidates.weights = weights_.data();
  }
  double* const values = cumulative_probabilities_.reserve(count + window_size);
  compute_squared_distances(candidates, space, mean, values, executor);

  const double total = rows.weights != nullptr
                           ? std::accumulate(weights_.data(), weights_.data() + count, 0.0)
                           : static_cast<double>(rows.count);
  // The totals of all chunks before each one.
  std::vector<double> fractions(ceil_div(count, chunk_size) + 1);
  std::vector<double> variances(fractions.size());
  for_each_chunk(count, executor, [&](Index chunk, Index first, Index end) {
    double fraction = 0;
    double variance = 0;
    for (Index i = first; i < end; ++i) {
      fraction += weights_[i] /= total;
      variance += weights_[i] * values[i];
    }
    fractions[chunk + 1] = fraction;
    variances[chunk + 1] = variance;
  });
  std::partial_sum(fractions.begin(), fractions.end(), fractions.begin());
  std::partial_sum(variances.begin(), variances.end(), variances.begin());
  const double inverse_variance = std::isnormal(variances.back()) ? 1 / variances.back() : 0;
  const auto normalize = [&](double square) {
    return inverse_variance > 0 ? square * inverse_variance : 0;
  };
  for_each_chunk(count, executor, [&](Index chunk, Index first, Index end) {
    double cumulative = fractions[chunk] + normalize(variances[chunk]);
    for (Index i = first; i < end; ++i) {
      const double density = 1 + normalize(values[i]);
      values[i] = cumulative += weights_[i] * density;
      weights_[i] = total / density;
    }
  });
  total_probability_ = values[count - 1];
  std::fill_n(values + count - 1, window_size + 1, std::numeric_limits<double>::infinity());
}

RowSample Sampler::draw(Index count, Index epoch, Executor& executor, RowSample sample) const {
  const Random random(seed_, Purpose::epoch, epoch);
  const double stratum = total_probability_ / static_cast<double>(count);
  const double* const cumulative = cumulative_probabilities_.data();
  Buffer<std::int32_t> indices(count);
  // A row that a chunk draws several times is searched once.
  std::vector<Index> starts(ceil_div(count, chunk_size) + 1);
  for_each_chunk(count, executor, [&](Index chunk, Index first, Index end) {
    Index i = std::upper_bound(cumulative, cumulative + candidate_count_,
                               static_cast<double>(first) * stratum) -
              cumulative;
    Index distinct_count = 0;
    for (Index n = first, previous = -1; n < end; ++n, previous = i) {
      const double position = (static_cast<double>(n) + random.draw_uniform(n)) * stratum;
      while (cumulative[i + window_size - 1] <= position) i += window_size;
      const auto is_passed = [&](Index offset) {
        return static_cast<Index>(cumulative[i + offset] <= position);
      };
      i += 2 * (is_passed(1) + is_passed(3) + is_passed(5));
      i += is_passed(0);
      indices[n] = static_cast<std::int32_t>(i);
      distinct_count += static_cast<Index>(i != previous);
    }
    starts[chunk + 1] = distinct_count;
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  sample.rows.resize(starts.back());
  sample.weights.resize(starts.back());
  for_each_chunk(count, executor, [&](Index chunk, Index first, Index end) {
    for (Index n = first, out = starts[chunk] - 1, previous = -1, repeat_count = 0; n < end; ++n) {
      const Index i = indices[n];
      const auto is_repeat = static_cast<Index>(i == previous);
      out += 1 - is_repeat;
      repeat_count = (repeat_count * is_repeat) + 1;
      sample.rows[out] = rows_[i];
      sample.weights[out] = weights_[i] * stratum * static_cast<double>(repeat_count);
      previous = i;
    }
  });
  return sample;
}

}  // namespace somite::detail
