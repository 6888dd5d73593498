// The first half of the batch rule: each row is added to its winner's sums.
//
// A stable sort orders the rows by winner, and the sorted list is cut into slices of equal length.
// Every float64 sum then has an order that depends on the winners and the sizes alone, so it has
// the same bits on every run, and a unit with many rows is still summed in parallel.
#pragma once

#include "vectors.cuh"

namespace somite::detail::cuda {

/// A unit's sums are one value per column, then the weight and the error.
constexpr int extra_sum_count = 2;

struct SortedRows {
  const int *winners, *row_indices;
  int slice_length;
};

static __global__ void fill_indices(int* indices, int count) {
  const Index index = get_thread_index();
  if (index < count) indices[index] = static_cast<int>(index);
}

/// `offsets[unit]` is the number of rows whose winner is below `unit`, up to `unit_count`.
static __global__ void find_offsets(const int* sorted_winners, int row_count, int unit_count,
                                    int* offsets) {
  const Index unit = get_thread_index();
  if (unit > unit_count) return;
  int low = 0;
  for (int high = row_count; low < high;) {
    const int middle = low + (high - low) / 2;
    if (sorted_winners[middle] < unit) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  offsets[unit] = low;
}

/// One thread per slice and sum. Both `slice` and `unit` are non-decreasing along the sorted list,
/// so `slice + unit` is a unique index for the sums of one unit's rows in one slice.
template <class T>
__global__ void sum_slices(Vectors rows, SortedRows sorted, const double* __restrict__ distances,
                           const double* __restrict__ origin, double* __restrict__ partial_sums) {
  constexpr int load_count = 8;  // Independent loads in flight.
  const int width = rows.column_count + extra_sum_count;
  const Index slice = get_thread_index() / width;
  const auto column = static_cast<int>(get_thread_index() - slice * width);
  if (slice * sorted.slice_length >= rows.count) return;
  const auto begin = static_cast<int>(slice * sorted.slice_length);
  const int count = min(sorted.slice_length, rows.count - begin);
  const bool is_value = column<rows.column_count, is_error = column> rows.column_count;
  const double offset = is_value ? origin[column] : 0;
  int unit = sorted.winners[begin];
  double sum = 0;
  for (int first = 0; first < count; first += load_count) {
    T values[load_count];
    double weights[load_count];
    int units[load_count];
#pragma unroll
    for (int step = 0; step < load_count; ++step) {
      const int index = begin + min(first + step, count - 1), row = sorted.row_indices[index];
      units[step] = sorted.winners[index];
      values[step] = is_value ? rows.get_vector<T>(row)[column] : 1;
      weights[step] = (is_error ? distances[row] : 1) * rows.get_weight(row);
    }
#pragma unroll
    for (int step = 0; step < load_count; ++step) {
      if (units[step] != unit) {
        partial_sums[(slice + unit) * width + column] = sum;
        unit = units[step];
        sum = 0;
      }
      if (first + step < count) sum = fma(weights[step], values[step] - offset, sum);
    }
  }
  partial_sums[(slice + unit) * width + column] = sum;
}

/// One thread per sum. `totals` receives a dense copy of each unit's weight and error.
static __global__ void add_partial_sums(const double* __restrict__ partial_sums, const int* offsets,
                                        int unit_count, int width, int slice_length, double* sums,
                                        double* totals) {
  const Index index = get_thread_index(), unit = index / width, column = index - unit * width;
  if (unit >= unit_count) return;
  const int begin = offsets[unit], end = offsets[unit + 1];
  double sum = sums[index];
  if (begin < end) {
    const int last_slice = (end - 1) / slice_length;
#pragma unroll 16
    for (int slice = begin / slice_length; slice <= last_slice; ++slice)
      sum += partial_sums[(slice + unit) * width + column];
  }
  sums[index] = sum;
  if (column >= width - extra_sum_count)
    totals[(unit + 1) * extra_sum_count + column - width] = sum;
}

class SumAccumulator {
 public:
  void clear_sums(int unit_count, int column_count) {
    unit_count_ = unit_count;
    width_ = column_count + extra_sum_count;
    const Index count = Index{unit_count} * (width_ + extra_sum_count);
    fill_zeros(sums_.reserve(count), count);
  }

  void add_rows(const Vectors& rows, const int* winners, const double* distances,
                const double* origin) {
    int* const indices = indices_.reserve(3 * Index{rows.count});
    int *const sorted_indices = indices + rows.count, *const sorted_winners =
                                                          sorted_indices + rows.count;
    launch_threads(fill_indices, rows.count, indices, rows.count);
    const int key_bits = std::max<int>(1, std::bit_width(static_cast<unsigned>(unit_count_ - 1)));
    size_t scratch_bytes = 0;
    const auto sort_rows = [&](void* scratch) {
      check_status(sort_pairs(scratch, scratch_bytes, winners, sorted_winners, indices,
                              sorted_indices, rows.count, key_bits));
    };
    sort_rows(nullptr);
    sort_rows(sort_scratch_.reserve(scratch_bytes));
    launch_threads(find_offsets, unit_count_ + 1, sorted_winners, rows.count, unit_count_,
                   offsets_.reserve(unit_count_ + 1));

    // At least 2^18 threads where the data allows. The length must not depend on the device.
    const auto slice_length =
        static_cast<int>(std::clamp<Index>(Index{rows.count} * width_ >> 21, 4, 64) * 8);
    const Index slice_count = ceil_div(rows.count, slice_length);
    double* const partial_sums = partial_sums_.reserve((slice_count + unit_count_) * width_);
    launch_threads(rows.is_float64 ? sum_slices<double> : sum_slices<float>, slice_count * width_,
                   rows, SortedRows{sorted_winners, sorted_indices, slice_length}, distances,
                   origin, partial_sums);
    launch_threads(add_partial_sums, Index{unit_count_} * width_, partial_sums, offsets_.data(),
                   unit_count_, width_, slice_length, get_sums(), get_totals());
  }

  double* get_sums() const { return sums_.data(); }
  double* get_totals() const { return sums_.data() + Index{unit_count_} * width_; }

 private:
  int unit_count_ = 0, width_ = 0;
  Array<int> indices_, offsets_;
  Array<char> sort_scratch_;
  Array<double> partial_sums_, sums_;
};

}  // namespace somite::detail::cuda
