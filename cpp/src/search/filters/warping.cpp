// The filter for DTW. LB_Keogh bounds every unit's distance from below. The units with the lowest
// bounds are gathered into the lanes of one exact computation, until no bound is within the limit.
#include <algorithm>
#include <array>
#include <vector>

#include "metric/layers/layer_batch.hpp"
#include "search/filters/exact_scan.hpp"
#include "search/scratch.hpp"

namespace somite::detail {
namespace {

class WarpingFilter final : public Filter {
 public:
  explicit WarpingFilter(const PreparedCodebook& codebook)
      : codebook_(codebook),
        units_(*codebook.packed()),
        layer_(codebook.space().layers[0]),
        lower_(units_.padded_count() * codebook.columns()),
        upper_(units_.padded_count() * codebook.columns()) {
    const Index width = units_.panel_width();
    const Index length = std::ssize(layer_.columns);
    for (Index first = 0; first < units_.count(); first += width) {
      for (Index i = 0; i < length; ++i) {
        const Index offset = units_.get_offset(first) + (layer_.columns[i] * width);
        double* const lower = &lower_[offset];
        double* const upper = &upper_[offset];
        std::copy_n(units_.get_unit(0) + offset, width, lower);
        std::copy_n(lower, width, upper);
        const Index end = std::min(i + layer_.window + 1, length);
        for (Index j = std::max<Index>(i - layer_.window, 0); j < end; ++j) {
          const double* const values = units_.get_unit(first) + (layer_.columns[j] * width);
          for (Index lane = 0; lane < width; ++lane) {
            lower[lane] = std::min(lower[lane], values[lane]);
            upper[lane] = std::max(upper[lane], values[lane]);
          }
        }
      }
    }
  }

  IndexList resolve_rows(const Query& query, IndexList rows,
                         SearchScratch& scratch) const override {
    // A panel of the envelopes is cached while it bounds this many rows.
    const Index capacity = std::min<Index>(16, std::ssize(rows));
    const Index padded_count = units_.padded_count();
    LayerBatch batch(units_, capacity);
    Buffer<double> bounds(capacity * padded_count);
    Buffer<double> lanes(codebook_.columns() * units_.panel_width());
    std::vector<Index> indices;
    auto unresolved = rows.begin();
    for (auto next = rows.begin(); next != rows.end(); batch.clear(), indices.clear()) {
      for (; next != rows.end() && !batch.is_full(); ++next) {
        const Index non_nan_count = query.block.count_non_nan(*next);
        if (codebook_.count_observed(query.block, *next, non_nan_count) == 0) {
          *unresolved++ = *next;
        } else {
          batch.add_row(query.block, *next, non_nan_count);
          indices.push_back(*next);
        }
      }
      for (Index first = 0; first < padded_count; first += units_.panel_width()) {
        const Index offset = units_.get_offset(first);
        for (Index j = 0; j < std::ssize(indices); ++j) {
          get_kernels().panels.compute_warping_bounds(batch.get_layer_row(j, 0), &lower_[offset],
                                                      &upper_[offset],
                                                      &bounds[(j * padded_count) + first]);
        }
      }
      for (Index j = 0; j < std::ssize(indices); ++j) {
        NearestUnits nearest(scratch.reranker.get_entries(), query.out.k);
        search_row(batch.get_layer_row(j, 0), &bounds[j * padded_count], lanes.data(), nearest);
        nearest.write_row(query.block.source, indices[j], query.out);
      }
    }
    return {rows.begin(), unresolved};
  }

 private:
  /// `lanes` has one panel's size: one half is for the gathered units, the other for their costs.
  void search_row(const LayerRow& row, const double* bounds, double* lanes,
                  NearestUnits& nearest) const {
    const Index width = units_.panel_width();
    const Index lane_count = width / 2;
    std::vector<NearestUnits::Entry> candidates(units_.count());
    for (Index unit = 0; unit < units_.count(); ++unit) candidates[unit] = {bounds[unit], unit};
    std::array<double, max_lanes> distances{};
    const auto is_lower = [](const auto& a, const auto& b) { return a.first < b.first; };
    auto first = candidates.begin();
    auto end = candidates.end();
    std::partial_sort(first, first + std::min(lane_count, units_.count()), end, is_lower);
    for (Index round = 0; first != end; ++round) {
      const Index count = std::min<Index>(lane_count, end - first);
      codebook_.block().visit_type([&]<class T>(T) {
        // Four units at a time fill half of a cache line of each column.
        for (Index lane = 0; lane < lane_count; lane += 4) {
          std::array<const T*, 4> units{};
          for (Index i = 0; i < 4; ++i)
            units[i] = codebook_.block().row<T>(first[std::min(lane + i, count - 1)].second);
          for (const Index c : layer_.columns) {
            for (Index i = 0; i < 4; ++i) lanes[(c * lane_count) + lane + i] = units[i][c];
          }
        }
      });
      get_kernels().panels.compute_warped_distances(row, lanes, lane_count, layer_.window,
                                                    lanes + (codebook_.columns() * lane_count),
                                                    distances.data());
      for (Index lane = 0; lane < count; ++lane)
        nearest.add_unit(distances[lane], first[lane].second);
      first += count;
      const auto is_candidate = [&](const auto& entry) {
        return entry.first <= nearest.get_limit();
      };
      if (round == 0) std::sort(first, end = std::partition(first, end, is_candidate), is_lower);
      end = std::partition_point(first, end, is_candidate);
    }
  }

  const PreparedCodebook& codebook_;
  const PackedCodebook& units_;
  const MetricLayer& layer_;
  Buffer<double> lower_;  ///< Each unit's minimum within the window, packed as the units are.
  Buffer<double> upper_;
};

}  // namespace

std::unique_ptr<const Filter> create_warping_filter(const PreparedCodebook& codebook) {
  return std::make_unique<WarpingFilter>(codebook);
}

}  // namespace somite::detail
