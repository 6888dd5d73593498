// Two accumulation strategies. The choice depends only on the sizes, so the result is bit-identical
// for any thread count.
//
// By stripes, for small sums and many rows: each fixed stripe of rows has its own copy of the sums,
// and the copies are merged in order.
// By ranges: there is one copy. One task finds a block's winners and groups its rows by range of
// units; another task adds the rows of one range. Each unit receives its rows in their order.
#include "backend/cpu/accumulate.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

#include "backend/cpu/aligned_sums.hpp"
#include "backend/cpu/block_search.hpp"

namespace somite::detail {
namespace {

bool fits_in_cache(const Sums& sums) { return sums.units * (sums.columns + 2) <= (1 << 16); }

/// The winners of the rows from `first` on.
struct BlockMatches {
  explicit BlockMatches(const SearchIndex& index) : reader(index.make_reader(Use::training)) {}

  MetricReader reader;
  Index first = 0;
  std::optional<Searcher::Result> result;
  Buffer<std::int64_t> units;
  Buffer<double> distances;
  Buffer<std::int32_t> grouped_rows;  ///< The rows with a winner and weight, by range.
  std::vector<std::int32_t> range_starts;

  [[nodiscard]] std::span<const std::int32_t> get_range(Index range) const {
    return {grouped_rows.data() + range_starts[range],
            grouped_rows.data() + range_starts[range + 1]};
  }
};

class SumAccumulator {
 public:
  SumAccumulator(const SearchIndex& index, BlockSearch& search, const Selection& rows, Sums& sums,
                 Index max_range_count)
      : codebook_(index.units()),
        space_(codebook_.space()),
        search_(search),
        rows_(rows),
        sums_(sums),
        range_bits_(std::bit_width(static_cast<std::uint64_t>((sums.units - 1) / max_range_count))),
        computes_distances_(!search.uses_nonzeros() && !space_.is_angular() &&
                            !space_.is_packed() &&
                            space_.traits.reduction == Reduction::squared_l2) {
    if (!fits_in_cache(sums) && index.make_reader(Use::query).can_alias(*rows.rows))
      unconverted_rows_ = RowReader::read_indirectly(rows);
  }

  [[nodiscard]] Index range_count() const { return ((sums_.units - 1) >> range_bits_) + 1; }
  /// If not, a block needs memory only for its winners.
  [[nodiscard]] bool retains_values() const {
    return !unconverted_rows_ && !search_.uses_nonzeros();
  }

  void find_winners(BlockMatches& block, Index first, Index count, int thread) const {
    block.first = first;
    block.result =
        search_.search_block(first, count, thread,
                             {1, block.units.reserve(count),
                              computes_distances_ ? nullptr : block.distances.reserve(count)},
                             retains_values() ? &block.reader : nullptr);
    group_rows(block);
  }

  /// Must be called between `find_winners` and `add_range`, on one thread.
  void count_rows(const BlockMatches& block) const {
    if (block.result->has_missing || space_.warps) expand_column_weights(sums_);
    sums_.rows += block.range_starts[range_count()];
  }

  void add_range(std::span<const BlockMatches> blocks, Index range,
                 Buffer<SummedRow>& scratch) const {
    if (!fits_in_cache(sums_)) return add_range_by_unit(blocks, range, scratch);
    constexpr Index batch_size = 256;
    SummedRow* const batch = scratch.reserve(batch_size);
    for (const BlockMatches& block : blocks) {
      const std::span indices = block.get_range(range);
      for (Index first = 0; first < std::ssize(indices); first += batch_size) {
        const Index count = std::min<Index>(batch_size, std::ssize(indices) - first);
        describe_rows(block, indices.subspan(first, count),
                      [next = batch](Index) mutable { return next++; });
        add_rows({batch, batch + count}, block.result->block.f64);
      }
    }
  }

 private:
  void group_rows(BlockMatches& block) const {
    const Selection& rows = block.result->block.source;
    const auto get_range = [units = block.units.data(), rows, skipped_range = range_count(),
                            bits = range_bits_](Index i) {
      return units[i] < 0 || rows.weight(i) == 0 ? skipped_range : units[i] >> bits;
    };
    block.range_starts.assign(range_count() + 3, 0);
    block.grouped_rows.reserve(rows.count);
    if (range_count() == 1) {
      std::int32_t count = 0;
      for (Index i = 0; i < rows.count; ++i) {
        block.grouped_rows[count] = static_cast<std::int32_t>(i);
        count += static_cast<std::int32_t>(get_range(i) == 0);
      }
      block.range_starts[1] = count;
      return;
    }
    for (Index i = 0; i < rows.count; ++i) ++block.range_starts[get_range(i) + 2];
    std::partial_sum(block.range_starts.begin(), block.range_starts.end(),
                     block.range_starts.begin());
    for (Index i = 0; i < rows.count; ++i)
      block.grouped_rows[block.range_starts[get_range(i) + 1]++] = static_cast<std::int32_t>(i);
  }

  /// Writes each of the block's rows `indices` to `get_output(unit)`.
  template <class GetOutput>
  void describe_rows(const BlockMatches& block, std::span<const std::int32_t> indices,
                     GetOutput get_output) const {
    const Selection rows = rows_;
    const Block values = unconverted_rows_.value_or(block.result->block);
    const bool is_unconverted = unconverted_rows_.has_value();
    const double* const distances = computes_distances_ ? nullptr : block.distances.data();
    const std::int64_t* const units = block.units.data();
    const Index first = block.first;
    for (const Index i : indices) {
      *get_output(units[i]) = {.values = values.untyped_row(is_unconverted ? first + i : i),
                               .index = first + i,
                               .unit = units[i],
                               .distance = distances != nullptr ? distances[i] : 0,
                               .weight = rows.weight(first + i),
                               .non_nan_count = 0};
    }
  }

  /// Sorts the rows by unit, so that each sum and unit is loaded into the cache once.
  void add_range_by_unit(std::span<const BlockMatches> blocks, Index range,
                         Buffer<SummedRow>& scratch) const {
    const Index first_unit = range << range_bits_;
    std::vector<Index> starts((Index{1} << range_bits_) + 1);
    for (const BlockMatches& block : blocks) {
      for (const Index i : block.get_range(range)) ++starts[block.units[i] - first_unit + 1];
    }
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    const std::span sorted(scratch.reserve(starts.back()), starts.back());
    for (const BlockMatches& block : blocks) {
      describe_rows(block, block.get_range(range),
                    [&](Index unit) { return &sorted[starts[unit - first_unit]++]; });
    }
    add_rows(sorted, blocks[0].result->block.f64);
  }

  void add_rows(std::span<SummedRow> rows, bool is_f64) const {
    if (search_.uses_nonzeros()) {
      add_nonzeros(rows);
    } else if (space_.warps) {
      add_aligned_rows(*codebook_.packed(), rows_, rows, is_f64, sums_);
    } else {
      const Block& units = codebook_.block();
      (is_f64 ? get_kernels().f64.add_rows : get_kernels().f32.add_rows)(
          {.columns = sums_.columns,
           .origin = sums_.origin.data(),
           .sums = sums_.values.data(),
           .column_weights = sums_.column_weights.empty() ? nullptr : sums_.column_weights.data(),
           .codebook = computes_distances_ ? units.data : nullptr,
           .is_codebook_f64 = units.f64,
           .scale = space_.scale.data()},
          rows.data(), std::ssize(rows));
    }
    if (computes_distances_) finalize_distances(rows, is_f64);
    double* const weights = sums_.weights.data();
    double* const errors = sums_.errors.data();
    for (const SummedRow& row : rows) {
      weights[row.unit] += row.weight;
      errors[row.unit] += row.weight * row.distance;
    }
  }

  void finalize_distances(std::span<SummedRow> rows, bool is_f64) const {
    const bool has_missing = !sums_.column_weights.empty();
    const Index active_count = space_.active_column_count();
    for (SummedRow& row : rows) {
      if (!std::isfinite(row.distance)) throw_distance_overflow(rows_, row.index);
      const Index observed_count =
          has_missing
              ? codebook_.count_observed({rows_, row.values, 0, is_f64}, 0, row.non_nan_count)
              : active_count;
      row.distance = space_.finalize_distance(row.distance, observed_count);
    }
  }

  void add_nonzeros(std::span<const SummedRow> rows) const {
    const MetricReader reader(&space_);
    SparseRow nonzeros;
    for (const SummedRow& row : rows) {
      reader.read(rows_, row.index, nonzeros);
      const Index offset = row.unit * sums_.columns;
      for (Index j = 0; j < nonzeros.count; ++j)
        SOMITE_PREFETCH(&sums_.values[offset + nonzeros.columns[j]], 1);
      for (Index j = 0; j < nonzeros.count; ++j) {
        if (std::isnan(nonzeros.values[j])) {
          sums_.column_weights[offset + nonzeros.columns[j]] += row.weight;
        } else {
          sums_.values[offset + nonzeros.columns[j]] += row.weight * nonzeros.values[j];
        }
      }
    }
  }

  const PreparedCodebook& codebook_;
  const MetricSpace& space_;
  BlockSearch& search_;
  const Selection& rows_;
  Sums& sums_;
  Index range_bits_;
  /// The Euclidean distance is computed while a row is added, which saves the search a pass.
  bool computes_distances_;
  std::optional<Block> unconverted_rows_;  ///< If set, rows are added from here.
};

/// Sets `sums` to zeros, reusing its memory.
void reset_sums(Sums& sums, Index units, std::span<const double> origin, Executor& executor) {
  sums.units = units;
  sums.columns = std::ssize(origin);
  sums.origin.assign(origin.begin(), origin.end());
  const Index initialized_count = std::min<Index>(std::ssize(sums.values), units * sums.columns);
  executor.for_ranges(initialized_count, 16, [&](Index first, Index end) {
    std::fill_n(&sums.values[first], end - first, 0);
  });
  reserve_large(sums.values, units * sums.columns);
  sums.values.resize(units * sums.columns);
  sums.weights.assign(units, 0);
  sums.errors.assign(units, 0);
  sums.column_weights.clear();
  sums.rows = 0;
}

/// A stripe has enough rows to amortize clearing and merging its sums, and few enough for load
/// balancing and cancellation. Returns 0 if a copy of the sums would not fit in each thread's
/// cache, or if there are too few rows to occupy many threads.
Index choose_stripe_size(Index rows, const Sums& sums) {
  constexpr Index min_stripe_count = 16;
  if (!fits_in_cache(sums) || rows < min_stripe_count * std::max<Index>(4 * sums.units, 256))
    return 0;
  const Index max_stripe_size = std::min<Index>(16384, (1 << 29) / (sums.units * sums.columns));
  const Index stripe_count =
      std::max(round_up(ceil_div(rows, max_stripe_size), 4), min_stripe_count);
  const Index stripe_size = round_up(ceil_div(rows, stripe_count), max_lanes);
  return stripe_size < 2 * sums.units ? 0 : stripe_size;
}

void add_by_stripes(const SearchIndex& index, BlockSearch& search, const Selection& rows,
                    Index stripe_size, Sums& sums, Executor& executor) {
  const Index stripe_count = ceil_div(rows.count, stripe_size);
  const Index stripes_per_thread = std::clamp<Index>((1 << 17) / std::ssize(sums.values), 2, 8);
  std::vector<Sums> partial_sums(std::min(
      stripe_count, executor.threads() == 1 ? 1 : stripes_per_thread * executor.threads()));
  PerThread<BlockMatches> blocks(executor);
  PerThread<Buffer<SummedRow>> scratch(executor);
  for (Index first = 0; first < stripe_count; first += std::ssize(partial_sums)) {
    const std::span active_sums(partial_sums.data(),
                                std::min<Index>(std::ssize(partial_sums), stripe_count - first));
    executor.for_each(std::ssize(active_sums), [&](Index task_index, int thread) {
      Sums& partial = active_sums[task_index];
      Executor serial_executor;
      reset_sums(partial, sums.units, sums.origin, serial_executor);
      partial.column_weights.resize(search.uses_nonzeros() ? sums.column_weights.size() : 0);
      const SumAccumulator accumulator(index, search, rows, partial, 1);
      BlockMatches& block = blocks.get(thread, index);
      const Index end = std::min(rows.count, (first + task_index + 1) * stripe_size);
      for (Index row = (first + task_index) * stripe_size; row < end; row += search.block_rows()) {
        accumulator.find_winners(block, row, std::min(search.block_rows(), end - row), thread);
        accumulator.count_rows(block);
        accumulator.add_range({&block, 1}, 0, scratch.get(thread));
      }
    });
    merge_sums(sums, active_sums, executor);
    executor.advance(first + std::ssize(active_sums), stripe_count);
  }
}

/// Converted rows are added while they are cached, unless they are few, since each round ends with
/// a barrier. Otherwise a round has many rows, so that each unit gets several.
Index choose_round_size(const SumAccumulator& accumulator, const BlockSearch& search,
                        const Selection& rows, int threads) {
  if (accumulator.retains_values())
    return rows.count * (rows.values_per_row() + 4) <= (1 << 20) ? 4 * threads : threads;
  const Index row_count = std::min<Index>(1 << 17, (1 << 26) / rows.values_per_row());
  return round_up(1 + (row_count / search.block_rows()), threads);
}

/// Each round searches new blocks and adds those of the previous round.
void add_by_ranges(const SearchIndex& index, BlockSearch& search, const Selection& rows, Sums& sums,
                   Executor& executor) {
  const int threads = search.block_count() > 1 ? executor.threads() : 1;
  const SumAccumulator accumulator(index, search, rows, sums,
                                   !fits_in_cache(sums) && search.block_count() > 1 ? 16 * threads
                                   : threads == 1                                   ? 1
                                                                                    : 3 * threads);
  const Index blocks_per_round =
      std::min(search.block_count(), choose_round_size(accumulator, search, rows, threads));
  PerThread<Buffer<SummedRow>> scratch(executor);
  std::vector<BlockMatches> current;
  std::vector<BlockMatches> previous;
  for (Index i = 0; i < blocks_per_round; ++i) {
    current.emplace_back(index);
    previous.emplace_back(index);
  }
  for (Index first = 0, pending_count = 0; first < search.block_count() || pending_count > 0;
       first += blocks_per_round) {
    const Index search_count = std::clamp<Index>(search.block_count() - first, 0, blocks_per_round);
    const auto run_task = [&](Index task_index, int thread) {
      if (task_index >= search_count)
        return accumulator.add_range(std::span(previous).first(pending_count),
                                     task_index - search_count, scratch.get(thread));
      const Index row = (first + task_index) * search.block_rows();
      accumulator.find_winners(current[task_index], row,
                               std::min(search.block_rows(), rows.count - row), thread);
    };
    executor.for_each(search_count + (pending_count > 0 ? accumulator.range_count() : 0), run_task);
    std::swap(current, previous);
    pending_count = search_count;
    for (const BlockMatches& block : std::span(previous).first(pending_count))
      accumulator.count_rows(block);
    executor.advance(first + search_count, search.block_count());
  }
}

/// Turns the weights of the missing values into those of the observed ones.
void complement_column_weights(Sums& sums, Executor& executor) {
  executor.for_ranges(sums.units, 4 * sums.columns, [&](Index first, Index end) {
    for (Index unit = first; unit < end; ++unit) {
      const double total = sums.weights[unit];
      for (double& weight : std::span(&sums.column_weights[unit * sums.columns], sums.columns))
        weight = std::max(total - weight, 0.0);
    }
  });
}

}  // namespace

void accumulate_blocks(const SearchIndex& index, const Selection& rows, Sums& sums,
                       Executor& executor) {
  BlockSearch search(index, rows, 1, Use::training, executor);
  const PreparedCodebook& units = index.units();
  const std::vector<double>& zeros = units.space().zeros;
  const bool has_sparse_nan = search.uses_nonzeros() && !rows.is_finite_sparse;
  // Sparse rows need the origin at zero, and one weight for all columns.
  const bool needs_separate_sums =
      search.uses_nonzeros() && !sums.empty() &&
      (sums.origin != zeros || !sums.column_weights.empty() || has_sparse_nan);
  Sums separate_sums;
  Sums& target = needs_separate_sums ? separate_sums : sums;
  if (target.empty())
    reset_sums(target, units.count(), search.uses_nonzeros() ? zeros : choose_origin(units),
               executor);
  // Until the end, the column weights of sparse rows are those of the missing values.
  if (has_sparse_nan) target.column_weights.resize(target.values.size());
  if (const Index stripe_size = choose_stripe_size(rows.count, target); stripe_size > 0) {
    add_by_stripes(index, search, rows, stripe_size, target, executor);
  } else {
    add_by_ranges(index, search, rows, target, executor);
  }
  if (has_sparse_nan) complement_column_weights(target, executor);
  sums.merge(separate_sums);
}

}  // namespace somite::detail
