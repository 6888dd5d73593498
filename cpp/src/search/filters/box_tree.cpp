#include "search/filters/box_tree.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "search/quantized/tiles.hpp"

namespace somite::detail {
namespace {

/// Orders the units by 16-bit copies. Their norms are compressed logarithmically, so that distant
/// units leave the others enough bits.
std::vector<std::int32_t> order_units(const PreparedCodebook& codebook,
                                      const AffineTransform& transform, Executor& executor) {
  const Index count = codebook.count();
  const Index columns = codebook.columns();
  std::vector<float> norms = transform.unit_norms();
  std::nth_element(norms.begin(), norms.begin() + (count / 4), norms.end());
  const float max_linear_norm = (16 * norms[count / 4]) + 0x1p-10F;
  const auto compress = [&](float norm) {
    return norm <= max_linear_norm ? norm
                                   : max_linear_norm * (1 + std::log(norm / max_linear_norm));
  };
  const float scale_factor = 30000 / compress(std::ranges::max(norms));
  Buffer<std::int16_t> points(count * columns);
  executor.for_ranges(count, 16 * (columns + 16), [&](Index first, Index end) {
    Buffer<float> values(columns);
    for (Index unit = first; unit < end; ++unit) {
      transform.transform_row(codebook.block(), unit, values.data());
      const float norm = transform.unit_norms()[unit] + 0x1p-20F;
      const float factor = scale_factor * compress(norm) / norm;
      std::transform(values.data(), values.data() + columns, &points[unit * columns],
                     [factor](float value) { return static_cast<std::int16_t>(value * factor); });
    }
  });
  return order_by_tile(points.data(), count, columns, columns, group_size, executor, group_size);
}

}  // namespace

BoxTree::BoxTree(const PreparedCodebook& codebook, const AffineTransform& transform,
                 Executor& executor)
    : columns_(codebook.columns()), unit_order_(order_units(codebook, transform, executor)) {
  const Index columns = columns_;
  for (Index count = codebook.count(); levels_.empty() || count > 1;) {
    const Index size = get_node_size(level_count());
    Level& level = levels_.emplace_back(Level{count});
    count = level.node_count();
    float* const last_node = level.values.reserve(count * size) + ((count - 1) * size);
    // The padding does not extend its parent's box.
    for (Index i = 0; i < size; ++i)
      last_node[i] = level_count() > 1 && (i / group_size) % 2 == 1 ? -INFINITY : INFINITY;
  }

  executor.for_ranges(
      levels_[0].node_count(), 64 * group_size * columns, [&](Index first, Index end) {
        std::vector<float> values(columns), low, high;
        for (Index leaf = first; leaf < end; ++leaf) {
          low.assign(columns, INFINITY);
          high.assign(columns, -INFINITY);
          for (Index child = 0; child < count_children(0, leaf); ++child) {
            transform.transform_row(codebook.block(), get_unit(leaf, child), values.data());
            float* const out = &levels_[0].values[(leaf * get_node_size(0)) + child];
            for (Index c = 0; c < columns; ++c) out[c * group_size] = values[c];
            for (Index c = 0; c < columns; ++c) {
              low[c] = std::min(low[c], values[c]);
              high[c] = std::max(high[c], values[c]);
            }
          }
          store_box(0, leaf, low.data(), high.data());
        }
      });
  std::vector<float> low(columns), high(columns);
  for (Index level = 1; level + 1 < level_count(); ++level) {
    for (Index node = 0; node < levels_[level].node_count(); ++node) {
      const float* bounds = get_children(level, node, false);
      for (Index c = 0; c < columns; ++c, bounds += 2 * group_size) {
        low[c] = std::ranges::min(std::span(bounds, group_size));
        high[c] = std::ranges::max(std::span(bounds + group_size, group_size));
      }
      store_box(level, node, low.data(), high.data());
    }
  }
}

// Rounding is monotonic, so the quantized boxes contain the quantized units.
void BoxTree::quantize_nodes(Reduction reduction, const AffineTransform& transform,
                             Executor& executor) {
  constexpr float origin = NodeQuantization::origin;
  const Index root_level = level_count() - 1;
  float max_value = 1;
  for (const float value : std::span(get_children(root_level, 0, false), get_node_size(root_level)))
    max_value = std::max(max_value, std::isfinite(value) ? std::abs(value) : 0);
  float factor = (origin - 1) / max_value;
  if (reduction == Reduction::squared_l2)
    factor = std::min(factor, NodeQuantization::max_unit_norm / transform.radius());
  quantization_ = {reduction, columns_, factor};

  for (Index level = 0; level <= root_level; ++level) {
    const Index word_size = get_node_size(level) / columns_;
    const Index node_count = levels_[level].node_count();
    float* const pairs = levels_[level].pairs.reserve(node_count * get_node_size(level, true));
    executor.for_ranges(node_count, 8 * get_node_size(level), [&](Index first, Index end) {
      const std::array<float, 2 * group_size> zeros{};
      std::array<std::int32_t, 2 * group_size> words{};
      // The sum errs by at most 2^-10 before it is truncated. Only the padding is clamped.
      const auto quantize = [factor](float value) {
        return static_cast<std::int32_t>(
            std::min(std::max((value * factor) + (origin + 0.5F), 0.0F), 2 * origin));
      };
      float* out = pairs + (first * get_node_size(level, true));
      for (Index node = first; node < end; ++node) {
        for (Index c = 0; c < columns_; c += 2, out += word_size) {
          const float* const even = get_children(level, node, false) + (c * word_size);
          const float* const odd = c + 1 < columns_ ? even + word_size : zeros.data();
          for (Index i = 0; i < word_size; ++i)
            words[i] = quantize(even[i]) + (quantize(odd[i]) * 65536);
          std::memcpy(out, words.data(), word_size * sizeof(float));
        }
      }
    });
  }
}

/// Writes a node's box into its parent, if it has one.
void BoxTree::store_box(Index level, Index node, const float* low, const float* high) {
  if (level + 1 == level_count()) return;
  float* out = &levels_[level + 1]
                    .values[(node / group_size * get_node_size(level + 1)) + (node % group_size)];
  for (Index c = 0; c < columns_; ++c, out += 2 * group_size) {
    out[0] = low[c];
    out[group_size] = high[c];
  }
}

}  // namespace somite::detail
