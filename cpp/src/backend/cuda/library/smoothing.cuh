// The second half of the batch rule: the sums are convolved with the core's taps, and divided.
//
// A separable neighborhood takes one vertical pass per row parity and then a horizontal one. Any
// other takes one horizontal pass per grid row within its support.
#pragma once

#include "sums.cuh"
#include "transfer.cuh"

namespace somite::detail::cuda {

constexpr int outputs_per_thread = 4;

/// One axis of the grid.
struct Convolution {
  const double* taps;  ///< At offset 0.
  int length, support_radius;
  bool is_toroidal;

  /// Adds to the outputs from `first` on, from those sources whose `parity_mask` bit is `parity`.
  __device__ void add_line(double (&sums)[outputs_per_thread], int first, const double* input,
                           Index stride, Index tap_offset, int parity_mask, int parity) const {
    int begin = first - support_radius, end = first + outputs_per_thread + support_radius;
    if (!is_toroidal || end - begin >= length) {
      begin = is_toroidal ? 0 : max(begin, 0);
      end = is_toroidal ? length : min(end, length);
    }
#pragma unroll 4
    for (int position = begin; position < end; ++position) {
      const int source = position + (position < 0 ? length : position >= length ? -length : 0);
      const double value = (source & parity_mask) == parity ? input[source * stride] : 0;
#pragma unroll
      for (int output = 0; output < outputs_per_thread; ++output)
        sums[output] = fma(taps[tap_offset + source - first - output], value, sums[output]);
    }
  }

  __device__ void store_line(const double (&sums)[outputs_per_thread], int first, double* output,
                             Index stride) const {
#pragma unroll
    for (int index = 0; index < outputs_per_thread; ++index)
      if (first + index < length) output[(first + index) * stride] = sums[index];
  }
};

struct Smoothing {
  Convolution vertical, horizontal;
  int width, parity_mask;  ///< The mask is 1 on a hex grid, else 0.
  bool is_separable;
};

/// Writes `output[parity][row][col][width]`.
static __global__ void smooth_vertically(Smoothing plan, const double* __restrict__ input,
                                         double* __restrict__ output) {
  const Index stride = Index{plan.horizontal.length} * plan.width,
              line = get_thread_index() / stride;
  const Index offset = get_thread_index() - line * stride;
  const auto first = static_cast<int>((line >> plan.parity_mask) * outputs_per_thread);
  const auto parity = static_cast<int>(line & plan.parity_mask);
  if (first >= plan.vertical.length) return;
  double sums[outputs_per_thread] = {};
  plan.vertical.add_line(sums, first, input + offset, stride, 0, plan.parity_mask, parity);
  plan.vertical.store_line(sums, first, output + parity * plan.vertical.length * stride + offset,
                           stride);
}

static __global__ void smooth_horizontally(Smoothing plan, const double* __restrict__ input,
                                           double* __restrict__ output) {
  const int rows = plan.vertical.length, cols = plan.horizontal.length;
  const Index line = get_thread_index() / plan.width,
              value = get_thread_index() - line * plan.width;
  const auto row = static_cast<int>(line % rows);
  const auto first = static_cast<int>(line / rows * outputs_per_thread);
  if (first >= cols) return;
  double sums[outputs_per_thread] = {};
  const auto add_row = [&](int input_row, int row_offset, int parity) {
    const Index tap_line = 3 * row_offset + 1 + parity - (row & plan.parity_mask);
    plan.horizontal.add_line(sums, first, input + Index{input_row} * cols * plan.width + value,
                             plan.width, tap_line * (2 * cols - 1), 0, 0);
  };
  if (plan.is_separable) {
    for (int parity = 0; parity <= plan.parity_mask; ++parity)
      add_row(parity * rows + row, 0, parity);
  } else {
    const int radius = plan.vertical.support_radius;
    const bool wraps = plan.vertical.is_toroidal;
    const int highest = min(radius, wraps ? rows / 2 : rows - 1 - row);
    for (int offset = -min(radius, wraps ? (rows - 1) / 2 : row); offset <= highest; ++offset) {
      const int source = (row + offset + rows) % rows;
      add_row(source, abs(offset), source & plan.parity_mask);
    }
  }
  plan.horizontal.store_line(sums, first, output + Index{row} * cols * plan.width + value,
                             plan.width);
}

template <class T>
__global__ void divide_sums(const double* sums, const double* origin, Index unit_count,
                            int column_count, double min_weight, void* codebook) {
  const Index index = get_thread_index(), unit = index / column_count;
  if (unit >= unit_count) return;
  const Index column = index - unit * column_count;
  const double* const unit_sums = sums + unit * (column_count + extra_sum_count);
  if (const double weight = unit_sums[column_count]; weight > min_weight)
    static_cast<T*>(codebook)[index] =
        static_cast<T>(origin[column] + unit_sums[column] * (1 / weight));
}

class Smoother {
 public:
  /// Returns the smoothed `sums`, which have `width` values per unit.
  const double* smooth_sums(const SmoothingTaps& taps, const double* sums, int width,
                            Transfer& transfer) {
    const auto rows = static_cast<int>(taps.shape.rows), cols = static_cast<int>(taps.shape.cols);
    // The padding serves the outputs beyond the end of an axis, which are discarded.
    std::vector<double> values(outputs_per_thread);
    values.insert(values.end(), taps.vertical.begin(), taps.vertical.end());
    values.insert(values.end(), taps.horizontal.begin(), taps.horizontal.end());
    const double* const first =
        transfer.upload(taps_, values.data(), std::ssize(values)) + outputs_per_thread;
    const auto make_convolution = [&](const std::vector<double>& lines, Index offset, int length) {
      int radius = 0;
      for (Index index = 0; index < std::ssize(lines); ++index) {
        const int distance = std::abs(static_cast<int>(index % (2 * length - 1)) - (length - 1));
        if (lines[index] != 0)
          radius =
              std::max(radius, taps.is_toroidal ? std::min(distance, length - distance) : distance);
      }
      return Convolution{first + offset + length - 1, length, radius, taps.is_toroidal};
    };
    Smoothing plan{make_convolution(taps.vertical, 0, rows),
                   make_convolution(taps.horizontal, std::ssize(taps.vertical), cols), width,
                   taps.is_hex, !taps.vertical.empty()};
    const Index sum_count = Index{rows} * cols * width, parity_count = 1 + plan.parity_mask;
    if (plan.is_separable) {
      launch_threads(smooth_vertically,
                     parity_count * ceil_div(rows, outputs_per_thread) * cols * width, plan, sums,
                     intermediate_.reserve(parity_count * sum_count));
      sums = intermediate_.data();
    } else {
      plan.vertical.support_radius =
          static_cast<int>(std::ssize(taps.horizontal) / (3 * (2 * cols - 1))) - 1;
    }
    launch_threads(smooth_horizontally, ceil_div(cols, outputs_per_thread) * rows * width, plan,
                   sums, smoothed_.reserve(sum_count));
    return smoothed_.data();
  }

 private:
  Array<double> taps_, intermediate_, smoothed_;
};

}  // namespace somite::detail::cuda
