#include "search/quantized/tiles.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <span>

namespace somite::detail {
namespace {

struct Entry {
  std::int32_t key;
  std::int32_t point;
};

/// Moves the entries with a key below `limit` to the front, without branches. Returns their count.
Index partition_below(std::span<Entry> entries, Index limit) {
  Index count = 0;
  for (Entry& entry : entries) {
    const Entry current = entry;
    entry = entries[count];
    entries[count] = current;
    count += static_cast<Index>(current.key < limit);
  }
  return count;
}

/// As `std::nth_element`, whose branches are unpredictable. Keys are from `low` to `high`. Each
/// step halves that range, so there are at most 32.
void select_lowest(std::span<Entry> entries, Index count, Index low, Index high) {
  while (count > 0 && count < std::ssize(entries) && low < high) {
    const Index limit = low + ((high - low + 1) / 2);
    if (const Index below_count = partition_below(entries, limit); count <= below_count) {
      entries = entries.first(below_count);
      high = limit - 1;
    } else {
      entries = entries.subspan(below_count);
      count -= below_count;
      low = limit;
    }
  }
}

class Splitter {
 public:
  Splitter(const std::int16_t* points, Index stride, Index dimension_count, Index tile_size,
           Index fanout)
      : points_(points),
        stride_(stride),
        tile_size_(tile_size),
        fanout_(fanout),
        direction_(dimension_count),
        total_(dimension_count) {}

  /// Two-means: splits a sample along the line between two distant points, and then all points
  /// along that between the means. Returns the index of the split, or 0 if `part` is one tile.
  Index bisect(std::span<Entry> part) {
    if (std::ssize(part) <= tile_size_) return 0;
    std::array<Entry, 48> storage{};
    const std::span sample(storage.data(), std::min(storage.size(), 1 + (part.size() / 2)));
    for (std::size_t i = 0; i < sample.size(); ++i)
      sample[i] = part[i * part.size() / sample.size()];
    const Entry first_end = find_furthest(sample, sample[0]);
    const Entry second_end = find_furthest(sample, first_end);
    set_direction({&first_end, 1}, {&second_end, 1});
    const Index split_index = partition(sample, 1);
    set_direction(sample.first(split_index), sample.subspan(split_index));
    Index step = tile_size_;
    while (fanout_ > 1 && step * fanout_ < std::ssize(part)) step *= fanout_;
    return partition(part, step);
  }

  void split_recursively(std::span<Entry> part) {  // NOLINT(misc-no-recursion)
    if (const Index split_index = bisect(part); split_index > 0) {
      split_recursively(part.first(split_index));
      split_recursively(part.subspan(split_index));
    }
  }

 private:
  [[nodiscard]] const std::int16_t* get_point(Index i) const { return points_ + (i * stride_); }

  // The norms of the points and the direction are below 2^15, so these sums fit.
  [[nodiscard]] std::int32_t dot(const std::int16_t* a, const std::int16_t* b) const {
    std::int32_t total = 0;
    for (Index c = 0; c < std::ssize(direction_); ++c) total += a[c] * b[c];
    return total;
  }

  [[nodiscard]] Entry find_furthest(std::span<const Entry> part, Entry from) const {
    std::pair<Index, std::int32_t> best{std::numeric_limits<Index>::min(), from.point};
    for (const Entry entry : part) {
      const std::int16_t* const values = get_point(entry.point);
      best = std::max(best, {dot(values, values) - (2 * Index{dot(values, get_point(from.point))}),
                             entry.point});
    }
    return {0, best.second};
  }

  void set_direction(std::span<const Entry> low, std::span<const Entry> high) {
    std::fill(total_.begin(), total_.end(), 0.0F);
    for (const auto& [side, sign] : {std::pair{low, -1.0F}, std::pair{high, 1.0F}}) {
      const float weight = sign / static_cast<float>(side.size());
      for (const Entry entry : side) {
        const std::int16_t* const values = get_point(entry.point);
        for (Index c = 0; c < std::ssize(total_); ++c)
          total_[c] += weight * static_cast<float>(values[c]);
      }
    }
    float squares = 1;
    for (const float value : total_) squares += value * value;
    const float factor = 30000 / std::sqrt(squares);
    for (Index c = 0; c < std::ssize(total_); ++c)
      direction_[c] = static_cast<std::int16_t>(total_[c] * factor);
  }

  /// Splits at the multiple of `step` nearest the midpoint of the points' extent, but leaves
  /// a tenth on each side, which keeps the depth logarithmic.
  Index partition(std::span<Entry> part, Index step) const {
    Index low = std::numeric_limits<Index>::max();
    Index high = std::numeric_limits<Index>::min();
    for (Entry& entry : part) {
      entry.key = dot(get_point(entry.point), direction_.data());
      low = std::min<Index>(low, entry.key);
      high = std::max<Index>(high, entry.key);
    }
    const Index count_below = std::count_if(
        part.begin(), part.end(), [&](Entry entry) { return 2 * Index{entry.key} < low + high; });
    const Index step_count = ceil_div(std::ssize(part), step);
    const Index margin = ceil_div(step_count, 10);
    const Index split_index =
        step * std::clamp((count_below + (step / 2)) / step, margin, step_count - margin);
    select_lowest(part, split_index, low, high);
    return split_index;
  }

  const std::int16_t* points_;
  Index stride_;
  Index tile_size_;
  Index fanout_;
  std::vector<std::int16_t> direction_;
  std::vector<float> total_;
};

}  // namespace

std::vector<std::int32_t> order_by_tile(const std::int16_t* points, Index count, Index stride,
                                        Index dimension_count, Index tile_size, Executor& executor,
                                        Index fanout) {
  std::vector<Entry> entries(count);
  for (Index i = 0; i < count; ++i) entries[i] = {0, static_cast<std::int32_t>(i)};
  // Bisect in rounds until there are enough parts for the threads, then split each recursively.
  std::vector<std::span<Entry>> parts{entries};
  for (bool is_last_round = false; !is_last_round;) {
    is_last_round = std::ssize(parts) >= Index{4} * executor.threads() ||
                    std::ssize(parts) * tile_size >= count;
    const Index size = std::ssize(parts);
    parts.resize(2 * size);
    executor.for_ranges(size, count / size * (dimension_count + 64) * (is_last_round ? 64 : 24),
                        [&](Index first, Index end) {
                          Splitter splitter(points, stride, dimension_count, tile_size, fanout);
                          for (Index i = first; i < end; ++i) {
                            if (is_last_round) {
                              splitter.split_recursively(parts[i]);
                            } else {
                              const Index split_index = splitter.bisect(parts[i]);
                              parts[size + i] = parts[i].first(split_index);
                              parts[i] = parts[i].subspan(split_index);
                            }
                          }
                        });
  }
  std::vector<std::int32_t> order(count);
  std::transform(entries.begin(), entries.end(), order.begin(),
                 [](Entry entry) { return entry.point; });
  return order;
}

}  // namespace somite::detail
