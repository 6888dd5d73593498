#include "statistics/robust_statistics.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "metric/metric_reader.hpp"

namespace somite::detail {

RobustStatistics compute_robust_statistics(const Selection& rows, const MetricSpace& space,
                                           Executor& executor) {
  constexpr Index max_sample_size = 31;
  const Index count = std::min(max_sample_size, rows.count);
  RowSample sample;
  for (Index n = 0; n < count; ++n) {
    Index i = n * rows.count / count;
    const Index last = ((n + 1) * rows.count / count) - 1;
    while (i < last && rows.weight(i) == 0) ++i;
    if (rows.weight(i) > 0) sample.rows.push_back(rows.row(i));
  }
  RowReader reader;
  const Block block = reader.read(sample.select_from(rows));
  RobustStatistics statistics{
      std::vector(space.columns(), std::numeric_limits<double>::quiet_NaN())};
  statistics.ranges.resize(space.columns());
  executor.for_ranges(space.columns(), 64 * count, [&](Index first, Index end) {
    std::array<double, max_sample_size> values{};
    for (Index c = first; c < end; ++c) {
      Index size = 0;
      for (Index i = 0; i < block.source.count; ++i) {
        if (!std::isnan(block.value(i, c))) values.at(size++) = block.value(i, c);
      }
      if (size == 0) continue;
      std::sort(values.begin(), values.begin() + size);
      statistics.center[c] = values.at(size / 2);
      statistics.ranges[c] = values.at(3 * size / 4) - values.at(size / 4);
    }
  });
  for (Index c = 0; c < space.columns(); ++c)
    statistics.spread = std::max(statistics.spread, statistics.ranges[c] * space.scale[c]);
  return statistics;
}

}  // namespace somite::detail
