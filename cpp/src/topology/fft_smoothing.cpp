// The grid's rows are concatenated with padding, so that an offset on the grid is an offset in one
// sequence, and each column of the field needs one convolution.
//
// The FFT's error is absolute: at most 13 log2(n) 2^-53 |x| |h| for a column x and taps h (Percival
// 2003), and typically a thousandth of that. A result is kept only if it exceeds 2^-21 |x| |h|,
// which bounds its relative error by float32's. The others are summed directly, so that an empty
// neighborhood gives exactly 0, and an extreme value affects only its own neighborhood.
#include "topology/fft_smoothing.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <numbers>
#include <utility>
#include <vector>

namespace somite::detail {
namespace {

// Costs in multiply-adds of `Taps::apply`, which does about 12 in a cycle.
constexpr double transform_cost = 70;  ///< For each value of the padded sequence.
constexpr double copy_cost = 80;       ///< For each value of the field.
constexpr double direct_term_cost = 16;
constexpr double setup_column_count = 3;

/// Returns `ConvolutionArguments::roots`.
std::vector<std::complex<double>> compute_roots(Index node_count) {
  std::vector<double> angles(node_count);
  std::vector<std::complex<double>> roots(node_count);
  for (Index node = 1; node < node_count; ++node) {
    const bool is_rotated_sibling = node > 1 && node % 2 == 1;
    angles[node] = node == 1 ? std::numbers::pi / 4
                             : (angles[node / 2] + (is_rotated_sibling ? std::numbers::pi : 0)) / 2;
    roots[node] = is_rotated_sibling ? std::complex(-roots[node - 1].imag(), roots[node - 1].real())
                                     : std::polar(1.0, angles[node]);
  }
  return roots;
}

class FftSmoothing {
 public:
  FftSmoothing(const SmoothingKernel& kernel, FieldView field)
      : kernel_(kernel), grid_(kernel.grid), field_(field) {}

  [[nodiscard]] double estimate_transform_cost() const {
    const double padding_factor = static_cast<double>(size_) / static_cast<double>(grid_.units());
    return (static_cast<double>(field_.width) + setup_column_count) *
           ((transform_cost * padding_factor) + copy_cost);
  }

  /// Sets `results_`, with NaN for each value that needs a direct sum.
  void convolve_columns(Executor& executor) {
    tabulate_taps();
    const auto roots = compute_roots(size_ / 2 / (get_kernels().lanes / 4));
    Buffer<double> spectrum(2 * size_);
    const auto convolve = [&](Buffer<double>& values, bool stores_spectrum) {
      get_kernels().convolve({values.data(), size_ / 2,
                              reinterpret_cast<const double*>(roots.data()), spectrum.data(),
                              stores_spectrum});
    };
    double tap_squares = 0;
    {
      Buffer<double> values(size_, 0);
      for (Index offset = 0; offset <= max_offset_; ++offset) {
        values[offset] = taps_[offset];
        if (offset > 0) values[size_ - offset] = -taps_[offset];
        tap_squares += 2 * taps_[offset] * taps_[offset];
      }
      convolve(values, true);
    }
    const Index unit_count = grid_.units();
    results_.reserve(field_.width * unit_count);
    executor.for_ranges(field_.width, 128 * size_, [&](Index first, Index end) {
      Buffer<double> values(size_);
      for (Index c = first; c < end; ++c) {
        std::fill_n(values.data(), size_, 0);
        double squares = 0;
        bool is_zero = true;
        for (Index unit = 0; unit < unit_count; ++unit) {
          const double value = values[indices_[unit]] = field_.values[(unit * field_.width) + c];
          squares += value * value;
          is_zero &= value == 0;
        }
        convolve(values, false);
        // If the squares underflow or overflow, no result passes.
        const double min_result = is_zero || squares > 1e-280
                                      ? 0x1p-21 * std::sqrt(squares * tap_squares)
                                      : std::numeric_limits<double>::infinity();
        for (Index unit = 0; unit < unit_count; ++unit) {
          const double value = values[indices_[unit]];
          results_[(c * unit_count) + unit] =
              std::abs(value) >= min_result ? value : std::numeric_limits<double>::quiet_NaN();
        }
      }
    });
  }

  /// Lists the units with a non-zero value, which are few in a sampled epoch.
  void index_sources() {
    source_ranks_.resize(span_ + 1);
    for (Index unit = 0, index = 0; unit < grid_.units(); ++unit) {
      while (index <= indices_[unit]) source_ranks_[index++] = std::ssize(sources_);
      const double* const values = field_.values + (unit * field_.width);
      if (std::any_of(values, values + field_.width, [](double value) { return value != 0; }))
        sources_.push_back(unit);
    }
    source_ranks_[span_] = std::ssize(sources_);
  }

  /// Returns the mean cost of the direct sums, on a sample of the units.
  [[nodiscard]] double estimate_direct_cost() const {
    constexpr Index sample_size = 61;
    double term_count = 0;
    for (Index i = 0; i < sample_size; ++i) {
      const Index unit = (2 * i + 1) * grid_.units() / (2 * sample_size);
      double column_count = 0;
      for (Index c = 0; c < field_.width; ++c)
        column_count += std::isnan(results_[(c * grid_.units()) + unit]) ? 1 : 0;
      if (column_count > 0) visit_sources(unit, [&](Index, double) { term_count += column_count; });
    }
    return direct_term_cost * term_count / sample_size;
  }

  void emit_blocks(const BlockConsumer& consumer, Executor& executor) const {
    constexpr Index block_unit_count = 32;
    const Index width = field_.width;
    executor.for_ranges(grid_.units(), 128 * (width + 4), [&](Index first, Index end) {
      std::vector<double> block(block_unit_count * width);
      std::vector<Index> columns;
      for (; first < end; first += block_unit_count) {
        const Index count = std::min(block_unit_count, end - first);
        for (Index c = 0; c < width; ++c) {
          for (Index i = 0; i < count; ++i)
            block[(i * width) + c] = results_[(c * grid_.units()) + first + i];
        }
        for (Index i = 0; i < count; ++i) sum_directly(first + i, &block[i * width], columns);
        consumer({first, count, 0, width, block.data(), width});
      }
    });
  }

 private:
  /// Also gives the offset of a unit from unit 0, for a negative `col`.
  [[nodiscard]] Index get_index(Index row, Index col) const {
    return (((row * half_step_pitch_) + grid_.shift(row)) / 2) + col;
  }

  void tabulate_taps() {
    const auto [rows, cols] = grid_.shape();
    indices_.reserve(grid_.units());
    for (Index row = 0; row < rows; ++row) {
      for (Index col = 0; col < cols; ++col) indices_.push_back(get_index(row, col));
    }
    std::vector<double> squared_distances(max_offset_ + 1, 1e300);
    for (Index row = 0; row <= kernel_.max_offset.rows; ++row) {
      const double dy2 = grid_.squared_dy(row);
      const Index max_col = kernel_.max_offset.cols;
      for (Index col = row == 0 ? 0 : -max_col - grid_.shift(row); col <= max_col; ++col)
        squared_distances[get_index(row, col)] =
            grid_.squared_dx((2 * col) + grid_.shift(row)) + dy2;
    }
    taps_ = kernel_.function.evaluate_offsets(std::move(squared_distances), 0, kernel_.sigma,
                                              kernel_.min_influence);
    for (Index offset = -max_offset_; offset <= max_offset_; ++offset) {
      if (taps_[std::abs(offset)] == 0) continue;
      if (runs_.empty() || runs_.back().second != offset) runs_.emplace_back(offset, offset);
      runs_.back().second = offset + 1;
    }
  }

  /// Calls `visit(source, tap)` for each unit of `sources_` in the neighborhood of `unit`.
  template <class Visit>
  void visit_sources(Index unit, const Visit& visit) const {
    const Index center = indices_[unit];
    const auto get_rank = [&](Index offset) {
      return source_ranks_[std::clamp<Index>(center + offset, 0, span_)];
    };
    for (const auto& [first_offset, end_offset] : runs_) {
      for (Index rank = get_rank(first_offset), end = get_rank(end_offset); rank < end; ++rank)
        visit(sources_[rank], taps_[std::abs(indices_[sources_[rank]] - center)]);
    }
  }

  /// Replaces each NaN in `values`, the results of `unit`. `columns` is scratch.
  void sum_directly(Index unit, double* values, std::vector<Index>& columns) const {
    columns.clear();
    for (Index c = 0; c < field_.width; ++c) {
      if (!std::isnan(values[c])) continue;
      columns.push_back(c);
      values[c] = 0;
    }
    if (columns.empty()) return;
    visit_sources(unit, [&](Index source, double tap) {
      for (const Index c : columns) values[c] += tap * field_.values[(source * field_.width) + c];
    });
  }

  const SmoothingKernel& kernel_;
  const Grid& grid_;
  FieldView field_;
  /// The distance between rows in half steps. It is odd on a hexagonal grid, whose rows alternate.
  Index half_step_pitch_ = (2 * (grid_.shape().cols + kernel_.max_offset.cols)) + grid_.shift(1);
  Index span_ = get_index(grid_.shape().rows - 1, grid_.shape().cols);
  Index max_offset_ = get_index(kernel_.max_offset.rows, kernel_.max_offset.cols);
  /// The length of the sequence, with padding that absorbs the wraparound.
  Index size_ = static_cast<Index>(
      std::bit_ceil(static_cast<std::uint64_t>(std::max(span_ + max_offset_, max_lanes))));
  std::vector<Index> indices_;                 ///< Each unit's index in the sequence.
  std::vector<double> taps_;                   ///< By the absolute difference of two indices.
  std::vector<std::pair<Index, Index>> runs_;  ///< The half-open ranges with non-zero taps.
  Buffer<double> results_;                     ///< `[column][unit]`
  std::vector<Index> sources_;
  std::vector<Index> source_ranks_;  ///< The number of sources before each index.
};

}  // namespace

bool smooth_by_fft(const SmoothingKernel& kernel, FieldView field, double max_cost,
                   const BlockConsumer& consumer, Executor& executor) {
  FftSmoothing smoothing(kernel, field);
  if (smoothing.estimate_transform_cost() > max_cost) return false;
  smoothing.convolve_columns(executor);
  smoothing.index_sources();
  if (smoothing.estimate_direct_cost() > max_cost) return false;
  smoothing.emit_blocks(consumer, executor);
  return true;
}

}  // namespace somite::detail
