#include "metric/row_batch.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

namespace somite::detail {

double compute_packed_distance(const PreparedCodebook& codebook, const Block& rows, Index i,
                               Index non_nan_count, Index unit) {
  const auto batch = create_row_batch(*codebook.packed(), 1);
  batch->add_row(rows, i, non_nan_count);
  return *batch->compute_distances(0, unit, 1);
}

void compute_packed_distances(const PreparedCodebook& codebook, const Selection& rows,
                              std::span<double> out) {
  const Index unit_count = codebook.count();
  const Index block_size = std::clamp<Index>((1 << 18) / codebook.columns(), 1, 256);
  const auto batch = create_row_batch(*codebook.packed(), std::min(block_size, rows.count));
  MetricReader reader(&codebook.space(), true);
  std::vector<Index> indices;
  for (Index start = 0; start < rows.count; start += block_size) {
    const Block block = reader.read(rows.slice(start, std::min(block_size, rows.count - start)));
    const auto get_output = [&](Index i) {
      return out.subspan((start + i) * unit_count, unit_count);
    };
    for (Index next = 0; next < block.source.count; batch->clear(), indices.clear()) {
      for (; next < block.source.count && !batch->is_full(); ++next) {
        const Index non_nan_count = block.count_non_nan(next);
        // A complete row keeps the reduction, so that its distances have the bits of a search.
        if ((codebook.space().traits.reduction && non_nan_count == codebook.columns()) ||
            codebook.count_observed(block, next, non_nan_count) == 0) {
          codebook.compute_distances(block, next, non_nan_count, 0, get_output(next));
        } else {
          batch->add_row(block, next, non_nan_count);
          indices.push_back(next);
        }
      }
      for (Index unit = 0; unit < unit_count; unit += batch->get_tile_size()) {
        const Index count = std::min(batch->get_tile_size(), unit_count - unit);
        for (Index j = 0; j < std::ssize(indices); ++j)
          std::copy_n(batch->compute_distances(j, unit, count), count,
                      &get_output(indices[j])[unit]);
      }
    }
  }
}

}  // namespace somite::detail
