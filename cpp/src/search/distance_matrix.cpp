#include "search/distance_matrix.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <optional>

#include "metric/row_batch.hpp"
#include "search/exact_reranker.hpp"

namespace somite::detail {
namespace {

/// The units as float64 `[panel][column][unit]`. One unit in each SIMD lane avoids a sum across
/// lanes, and each value of a row is loaded once for the whole panel.
class UnitPanels {
 public:
  explicit UnitPanels(const PreparedCodebook& codebook)
      : codebook_(codebook), values_(round_up(codebook.count(), width_) * codebook.columns()) {
    const Index columns = codebook.columns();
    for (Index i = 0; i < round_up(codebook.count(), width_); ++i) {
      double* const out = &values_[(i / width_ * width_ * columns) + (i % width_)];
      for (Index c = 0; c < columns; ++c)
        out[c * width_] = codebook.block().value(std::min(i, codebook.count() - 1), c);
    }
  }

  /// As `PreparedCodebook::compute_distances`, for a complete float64 row that has a reduction.
  bool compute_distances(const Block& rows, Index i, Index first_unit,
                         std::span<double> out) const {
    const MetricSpace& space = codebook_.space();
    PanelDistances arguments{.reduction = space.reduction(),
                             .columns = space.columns(),
                             .row = rows.row<double>(i),
                             .scale = space.scale.data(),
                             .takes_root = space.traits.takes_root,
                             .factor = space.traits.factor};
    const auto compute_panel_distances = get_kernels().compute_panel_distances;
    std::array<double, max_lanes> last_panel;
    bool is_finite = true;
    for (Index first = 0; first < std::ssize(out); first += width_) {
      const Index count = std::ssize(out) - first;
      arguments.units = &values_[(first_unit + first) * space.columns()];
      is_finite &=
          compute_panel_distances(arguments, count < width_ ? last_panel.data() : &out[first]);
      if (count < width_) std::copy_n(last_panel.data(), count, &out[first]);
    }
    return is_finite;
  }

 private:
  const PreparedCodebook& codebook_;
  const Index width_ = get_kernels().f64.panel_width;
  Buffer<double> values_;
};

void write_packed_distances(const PreparedCodebook& codebook, const Selection& rows,
                            std::span<double> out, Executor& executor) {
  const Index unit_count = codebook.count();
  executor.for_ranges(
      rows.count, unit_count * (rows.values_per_row() + 8), [&](Index first, Index end) {
        const std::span<double> part = out.subspan(first * unit_count, (end - first) * unit_count);
        compute_packed_distances(codebook, rows.slice(first, end - first), part);
        const auto overflow = std::ranges::find(part, std::numeric_limits<double>::infinity());
        if (overflow != part.end())
          throw_distance_overflow(rows, first + ((overflow - part.begin()) / unit_count));
      });
}

}  // namespace

void compute_distance_matrix(const PreparedCodebook& codebook, const Selection& rows,
                             std::span<double> out, Executor& executor) {
  if (codebook.packed() != nullptr) return write_packed_distances(codebook, rows, out, executor);
  const Index unit_count = codebook.count();
  const Index columns = codebook.columns();
  // Several rows are compared with a block of units while it is cached.
  constexpr Index block_row_count = 8;
  std::optional<UnitPanels> panels;
  if (rows.count >= 32 || (rows.count >= block_row_count && columns <= 32))
    panels.emplace(codebook);
  const Index block_unit_count = round_up(ceil_div(4096, columns), panels ? max_lanes : 1);
  const Index block_cost = block_row_count * unit_count * 4 * (columns + 8);
  executor.for_ranges(
      ceil_div(rows.count, block_row_count), block_cost, [&](Index first, Index end) {
        MetricReader reader(&codebook.space(), true);
        std::array<Index, block_row_count> non_nan_counts{};
        for (Index start = first * block_row_count; start < end * block_row_count;
             start += block_row_count) {
          const Block block = reader.read(rows.nth_slice(start / block_row_count, block_row_count));
          for (Index i = 0; i < block.source.count; ++i) non_nan_counts[i] = block.count_non_nan(i);
          for (Index unit = 0; unit < unit_count; unit += block_unit_count) {
            for (Index i = 0; i < block.source.count; ++i) {
              const auto row_out = out.subspan(((start + i) * unit_count) + unit,
                                               std::min(block_unit_count, unit_count - unit));
              const bool is_finite =
                  panels && codebook.uses_reduction(block, i, non_nan_counts[i])
                      ? panels->compute_distances(block, i, unit, row_out)
                      : codebook.compute_distances(block, i, non_nan_counts[i], unit, row_out);
              if (!is_finite) throw_distance_overflow(block.source, i);
            }
          }
        }
      });
}

}  // namespace somite::detail
