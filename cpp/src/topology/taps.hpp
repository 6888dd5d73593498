// Convolution along one axis of the grid.
#pragma once

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "base/buffer.hpp"
#include "kernels/kernels.hpp"

namespace somite::detail {

/// The weights for the offsets `-(n - 1) .. n - 1` along an axis of size `n`.
class Taps {
 public:
  Taps() = default;
  explicit Taps(std::vector<double> values)
      : values_(std::move(values)), axis_size_((std::ssize(values_) + 1) / 2) {
    for (Index i = 0; i < std::ssize(values_); ++i) {
      if (values_[i] == 0) continue;
      const Index offset = i - (axis_size_ - 1);
      if (runs_.empty() || runs_.back().second != offset - 1) runs_.emplace_back(offset, offset);
      runs_.back().second = offset;
    }
  }

  [[nodiscard]] const std::vector<double>& values() const { return values_; }

  /// Returns the number of offsets with a non-zero weight.
  [[nodiscard]] Index count_nonzero() const {
    return std::accumulate(runs_.begin(), runs_.end(), Index{0}, [](Index total, auto run) {
      return total + run.second - run.first + 1;
    });
  }

  /// Computes `out[i - first] += sum over j of tap(j - i) * in[j]` for `count` indices of `width`
  /// values each. The sum includes only the `j` that equal `phase` modulo `step`.
  void apply(const double* in, Index in_stride, double* out, Index out_stride, Index width,
             Index first, Index count, Index phase = 0, Index step = 1) const {
    constexpr Index band_height = 12;  // A narrow band multiplies few zero taps.
    for (Index i = first; i < first + count; i += band_height) {
      const Index height = std::min(band_height, first + count - i);
      Index source_start = 0;
      for (const auto& [min_offset, max_offset] : runs_) {
        source_start = std::max(source_start, i + min_offset);
        source_start += (source_start + phase) % step;
        const Index source_end = std::min(axis_size_, i + height + max_offset);
        if (source_start >= source_end) continue;
        get_kernels().f64.multiply(Reduction::dot,
                                   {.a = &values_[axis_size_ - 1 + source_start - i],
                                    .a_row_stride = -1,
                                    .a_depth_stride = step,
                                    .b = in + (source_start * in_stride),
                                    .b_stride = in_stride * step,
                                    .out = out + ((i - first) * out_stride),
                                    .out_stride = out_stride,
                                    .rows = height,
                                    .depth = ceil_div(source_end - source_start, step),
                                    .width = width,
                                    .accumulate = true});
        source_start = source_end;
      }
    }
  }

 private:
  std::vector<double> values_;
  Index axis_size_ = 0;
  std::vector<std::pair<Index, Index>>
      runs_;  ///< The inclusive ranges of offsets with a non-zero weight.
};

}  // namespace somite::detail
