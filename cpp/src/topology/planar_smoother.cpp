// The smoother for rectangular and hexagonal grids, on which h depends only on the offset.
//
// Smoothing along an axis is a product with a banded matrix, stored as one array of taps
// (Toeplitz form), so no array has size units^2. The Gaussian needs one vertical and one horizontal
// product. The other functions need a horizontal product for each row within their support.
// Where the radius makes these products slower than an FFT, that is used instead.
#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "topology/fft_smoothing.hpp"
#include "topology/planar_rates.hpp"
#include "topology/smoother.hpp"
#include "topology/taps.hpp"

namespace somite::detail {

namespace {

/// A rectangle of the grid, and a range of each unit's values.
struct Patch {
  Index row, rows, col, cols, value, values;
};

class PlanarSmoother final : public Smoother {
 public:
  PlanarSmoother(const Grid& grid, const NeighborhoodFunction& function)
      : grid_(grid), function_(function), is_separable_(function.is_separable()) {}

  void compute_rates(Index winner, const OnlineStep& step, float* out) override {
    if (!float_rates_) float_rates_.emplace(grid_, function_);
    float_rates_->compute_rates(winner, step, out);
  }

  void compute_rates(Index winner, const OnlineStep& step, double* out) override {
    if (!double_rates_) double_rates_.emplace(grid_, function_);
    double_rates_->compute_rates(winner, step, out);
  }

  void set_radius(double sigma, double min_influence) override {
    sigma_ = sigma;
    min_influence_ = min_influence;
    horizontal_taps_.clear();
    const auto [rows, cols] = grid_.shape();
    const auto tabulate_offsets = [](Index size, const auto& get_squared_offset) {
      std::vector<double> offsets_squared((2 * size) - 1);
      for (Index i = 0; i < std::ssize(offsets_squared); ++i)
        offsets_squared[i] = get_squared_offset(i - (size - 1));
      return offsets_squared;
    };
    if (is_separable_)
      vertical_taps_ = Taps(function_.evaluate_offsets(
          tabulate_offsets(rows, [&](Index step) { return grid_.squared_dy(step); }), 0, sigma,
          min_influence));
    const Index max_half_step = grid_.kind() == GridKind::hex ? 1 : 0;
    for (Index row_offset = 0; row_offset < (is_separable_ ? 1 : rows); ++row_offset) {
      // On a torus, offsets beyond half of the period repeat the smaller ones.
      if (row_offset > 0 &&
          (grid_.squared_dy(row_offset) <= grid_.squared_dy(row_offset - 1) ||
           function_.evaluate(std::sqrt(grid_.squared_dy(row_offset)), sigma) <= min_influence))
        break;
      horizontal_taps_.emplace_back();
      for (Index half_step = -max_half_step; half_step <= max_half_step; ++half_step) {
        const auto dx2 = tabulate_offsets(
            cols, [&](Index step) { return grid_.squared_dx((2 * step) + half_step); });
        horizontal_taps_.back().at(half_step + 1) = Taps(
            function_.evaluate_offsets(dx2, grid_.squared_dy(row_offset), sigma, min_influence));
      }
    }
  }

  [[nodiscard]] cuda::SmoothingTaps export_taps() const override {
    cuda::SmoothingTaps taps{grid_.shape(), grid_.kind() == GridKind::hex, grid_.toroidal(),
                             vertical_taps_.values()};
    for (const auto& shifts : horizontal_taps_) {
      for (const Taps& shifted : shifts) {
        const auto& line = (taps.is_hex ? shifted : shifts[1]).values();
        taps.horizontal.insert(taps.horizontal.end(), line.begin(), line.end());
      }
    }
    return taps;
  }

  void smooth_field(FieldView view, const BlockConsumer& consumer,
                    Executor& executor) const override {
    const Index rows = grid_.shape().rows;
    const Index cols = grid_.shape().cols;
    const Index vector_size = get_kernels().lanes / 4;
    const Index horizontal_tap_count = std::min(cols, horizontal_taps_[0][1].count_nonzero() + 12);
    const Index tap_count =
        is_separable_
            ? horizontal_tap_count + std::min(rows, vertical_taps_.count_nonzero() + 6)
            : horizontal_tap_count * std::min<Index>(rows, 2 * std::ssize(horizontal_taps_));
    // The two products of a large grid have wide operands, and take 40% of the time per tap.
    const double tap_cost = is_separable_ && std::min(rows, cols) >= 128 ? 0.4 : 1;
    // The setup of an FFT costs more than it saves on a small map.
    if (grid_.units() * tap_count > (1 << 18) &&
        smooth_by_fft({grid_, function_, sigma_, min_influence_, get_max_offset()}, view,
                      tap_cost * static_cast<double>(tap_count * std::max(view.width, vector_size)),
                      consumer, executor))
      return;

    const double* field = view.values;
    const Index input_width = view.width;
    const bool needs_padding = !is_separable_ || cols * input_width < vector_size;
    const Index width = needs_padding ? std::max(input_width, vector_size) : input_width;
    std::vector<double> padded(width > input_width ? grid_.units() * width : 0);
    for (Index unit = 0; unit * width < std::ssize(padded); ++unit)
      std::copy_n(field + (unit * input_width), input_width, &padded[unit * width]);
    if (!padded.empty()) field = padded.data();
    const Index patch_rows = std::min<Index>(rows, 6);
    const Index patch_values =
        std::min(width, std::max<Index>(32, 4096 / (patch_rows * cols) / 8 * 8));
    // Only a narrow grid is split horizontally, because each patch repeats the vertical product.
    const Index patch_cols = rows < 12 ? std::clamp<Index>(1020, ceil_div(cols, 4), cols) : cols;
    const Index vertical_patch_count = ceil_div(rows, patch_rows);
    const Index horizontal_patch_count = ceil_div(cols, patch_cols);
    executor.for_ranges(
        vertical_patch_count * horizontal_patch_count * ceil_div(width, patch_values),
        patch_rows * patch_cols * patch_values * (4 * tap_count + 40), [&](Index first, Index end) {
          std::vector<double> scratch;
          std::vector<double> out;
          for (Index task = first; task < end; ++task) {
            const Index row = task % vertical_patch_count * patch_rows;
            const Index col = task / vertical_patch_count % horizontal_patch_count * patch_cols;
            const Index value = task / vertical_patch_count / horizontal_patch_count * patch_values;
            const Patch patch{row,   std::min(patch_rows, rows - row),
                              col,   std::min(patch_cols, cols - col),
                              value, std::min(patch_values, width - value)};
            // Padding to a multiple of the SIMD width keeps narrow data on the vectorized path.
            const Index stride = is_separable_ ? round_up(patch.values, vector_size) : patch.values;
            out.assign(patch.rows * patch.cols * stride, 0);
            if (is_separable_) {
              smooth_separable(field, width, patch, stride, scratch, out.data());
            } else {
              smooth_nonseparable(field, width, patch, out.data());
            }
            for (Index i = 0; i < patch.rows; ++i) {
              consumer({((row + i) * cols) + col, patch.cols, value,
                        std::min(patch.values, input_width), &out[i * patch.cols * stride],
                        stride});
            }
          }
        });
  }

 private:
  /// On a torus, the taps continue at the largest offsets.
  [[nodiscard]] Shape get_max_offset() const {
    const auto [rows, cols] = grid_.shape();
    if (grid_.toroidal()) return {rows - 1, cols - 1};
    return {is_separable_ ? vertical_taps_.count_nonzero() / 2 : std::ssize(horizontal_taps_) - 1,
            horizontal_taps_[0][1].count_nonzero() / 2};
  }

  [[nodiscard]] const Taps& get_horizontal_taps(Index row_offset, Index source_row,
                                                Index target_row) const {
    return horizontal_taps_[row_offset].at(1 + grid_.shift(source_row) - grid_.shift(target_row));
  }

  void smooth_separable(const double* field, Index width, const Patch& patch, Index stride,
                        std::vector<double>& scratch, double* out) const {
    const Index rows = grid_.shape().rows;
    const Index cols = grid_.shape().cols;
    const Index phase_count = grid_.kind() == GridKind::hex ? std::min<Index>(rows, 2) : 1;
    const Index row_size = cols * stride;
    for (Index phase = 0; phase < phase_count; ++phase) {
      scratch.assign(patch.rows * row_size, 0);
      const auto smooth_vertically = [&](Index source, Index target, Index count) {
        vertical_taps_.apply(field + source, cols * width, &scratch[target], row_size, count,
                             patch.row, patch.rows, phase, phase_count);
      };
      if (patch.values == width) {
        smooth_vertically(0, 0, cols * width);
        for (Index i = 0; stride != width && i < patch.rows; ++i) {
          for (Index col = cols - 1; col > 0; --col) {
            double* const values = &scratch[(i * row_size) + (col * width)];
            std::copy_backward(values, values + width,
                               &scratch[(i * row_size) + (col * stride)] + width);
          }
        }
      } else {
        for (Index col = 0; col < cols; ++col)
          smooth_vertically((col * width) + patch.value, col * stride, patch.values);
      }
      for (Index i = 0; i < patch.rows; ++i) {
        get_horizontal_taps(0, phase, patch.row + i)
            .apply(&scratch[i * row_size], stride, out + (i * patch.cols * stride), stride, stride,
                   patch.col, patch.cols);
      }
    }
  }

  void smooth_nonseparable(const double* field, Index width, const Patch& patch,
                           double* out) const {
    const auto [rows, cols] = grid_.shape();
    const Index max_row_offset = std::ssize(horizontal_taps_) - 1;
    for (Index i = 0; i < patch.rows; ++i) {
      const Index row = patch.row + i;
      const Index first_offset = grid_.toroidal() ? -std::min(max_row_offset, (rows - 1) / 2)
                                                  : -std::min(max_row_offset, row);
      const Index last_offset =
          grid_.toroidal() ? max_row_offset : std::min(max_row_offset, rows - 1 - row);
      for (Index row_offset = first_offset; row_offset <= last_offset; ++row_offset) {
        const Index source = (row + row_offset + rows) % rows;
        get_horizontal_taps(std::abs(row_offset), source, row)
            .apply(field + (source * cols * width) + patch.value, width,
                   out + (i * patch.cols * patch.values), patch.values, patch.values, patch.col,
                   patch.cols);
      }
    }
  }

  Grid grid_;
  NeighborhoodFunction function_;
  std::optional<PlanarRates<float>> float_rates_;
  std::optional<PlanarRates<double>> double_rates_;
  bool is_separable_;
  double sigma_ = 1;
  double min_influence_ = 0;
  Taps vertical_taps_;
  /// Indexed by the row offset, then by 1 + the source row's shift relative to the target row's.
  std::vector<std::array<Taps, 3>> horizontal_taps_;
};

}  // namespace

std::unique_ptr<Smoother> create_smoother(const Grid& grid, const NeighborhoodFunction& function) {
  // The kernels vectorize along rows, and a column of units has the same distances as a row.
  const bool is_column = grid.shape().cols == 1 && grid.kind() == GridKind::rect;
  return std::make_unique<PlanarSmoother>(
      is_column ? Grid({1, grid.units()}, grid.kind(), grid.toroidal()) : grid, function);
}

}  // namespace somite::detail
