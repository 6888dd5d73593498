#include "search/quantized/codebook.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <numeric>

#include "search/quantized/tiles.hpp"

namespace somite::detail {
namespace {

static_assert(std::endian::native == std::endian::little, "pairs and the model file assume it");

/// Quantized points in row-major order, before packing.
struct Coordinates {
  Coordinates(Index count, Index pairs) : stride(2 * pairs), values(count * stride), norms(count) {}
  [[nodiscard]] const std::int16_t* at(Index i) const { return values.data() + (i * stride); }

  Index stride;
  Buffer<std::int16_t> values;
  Buffer<float> norms;
};

/// Strides count pairs of coordinates.
void copy_pairs(const void* from, Index from_stride, Index count, void* to, Index to_stride) {
  SOMITE_UNROLL_BY(4) for (Index i = 0; i < count; ++i) {
    std::memcpy(static_cast<char*>(to) + (4 * i * to_stride),
                static_cast<const char*>(from) + (4 * i * from_stride), 4);
  }
}

Coordinates embed_units(const PreparedCodebook& codebook, QuantizedCodebook& level,
                        Executor& executor) {
  const Index lanes = get_kernels().lanes;
  const Index pairs = level.view.pair_count;
  Coordinates points(codebook.count(), pairs);
  Buffer<float> errors(codebook.count());
  const Index cost = lanes * codebook.columns() * (level.axis_count + 24);
  executor.for_ranges(ceil_div(codebook.count(), lanes), cost, [&](Index first, Index end) {
    Embedder embedder(true);
    Buffer<std::int32_t> queries((pairs + extra_word_count) * lanes);
    std::array<std::int32_t, max_lanes> units{};
    for (Index start = first * lanes; start < end * lanes; start += lanes) {
      const Index count = std::min(lanes, codebook.count() - start);
      std::iota(units.begin(), units.end(), static_cast<std::int32_t>(start));
      embedder.embed_query_block(level, codebook.block(), units.data(), count, queries.data());
      for (Index lane = 0; lane < count; ++lane) {
        std::int16_t* const out = &points.values[(start + lane) * points.stride];
        copy_pairs(&queries[lane], lanes, pairs, out, 1);
        const auto get_word = [&](QueryWord word) {
          return std::bit_cast<float>(queries[((pairs + word) * lanes) + lane]);
        };
        const float step = get_word(step_word);
        points.norms[start + lane] =
            step == 1 ? get_word(norm_word)
                      : static_cast<float>(std::inner_product(out, out + points.stride, out, 0));
        errors[start + lane] = get_word(error_word) / step;
      }
    }
  });
  level.view.unit_error = std::ranges::max(std::span(errors.data(), codebook.count()));
  const float max_squared_norm = std::ranges::max(std::span(points.norms.data(), codebook.count()));
  level.view.radius = (std::sqrt(max_squared_norm) + level.view.unit_error) * 1.0001F;
  if (level.transform->has_distant_units())
    level.view.max_squared_row_norm = 16 * level.transform->radius() * level.transform->radius();
  return points;
}

/// `order` is null for the identity.
PackedPoints pack_points(const Coordinates& points, Index count, const std::int32_t* order,
                         QuantizedCodebook::Storage& storage, Executor& executor) {
  const Index pairs = points.stride / 2;
  const Index padded = round_up(count, group_size);
  std::int32_t* const out = storage.pairs.reserve(padded * pairs);
  float* const norms = storage.norms.reserve(padded);
  std::int32_t* const offsets = storage.offsets.reserve(padded);
  executor.for_ranges(padded / group_size, 96 * group_size * pairs, [&](Index first, Index end) {
    for (Index index = first * group_size; index < end * group_size; ++index) {
      const Index clamped = std::min(index, count - 1);
      const Index point = order != nullptr ? order[clamped] : clamped;
      norms[index] = index < count ? points.norms[point] : 0x1p126F;
      offsets[index] =
          static_cast<std::int32_t>(points.norms[point] / -2) - (index < count ? 0 : 1 << 29);
      std::int32_t* const column =
          out + (index / group_size * group_size * pairs) + (index % group_size);
      copy_pairs(points.at(point), 1, pairs, column, group_size);
    }
  });
  return {out, norms, offsets, count};
}

/// Searches all units with the centers as rows.
void add_tile_distances(const Coordinates& centers, QuantizedCodebook& level, Executor& executor) {
  const Index lanes = get_kernels().lanes;
  const Index pairs = level.view.pair_count;
  const Index tiles = level.view.centers.count;
  const Index stride = round_up(tiles, group_size);
  level.tile_distances.assign(tiles * stride, INFINITY);
  level.view.tile_distances = level.tile_distances.data();
  const Index cost = lanes * level.view.units.count * (pairs + 3);
  executor.for_ranges(ceil_div(tiles, lanes), cost, [&](Index first, Index end) {
    Buffer<std::int32_t> queries((pairs + extra_word_count) * lanes, 0);
    Buffer<float> distances(tiles * lanes);
    for (Index start = first * lanes; start < end * lanes; start += lanes) {
      const Index count = std::min(lanes, tiles - start);
      for (Index lane = 0; lane < count; ++lane) {
        copy_pairs(centers.at(start + lane), 1, pairs, &queries[lane], lanes);
        queries[((pairs + norm_word) * lanes) + lane] =
            std::bit_cast<std::int32_t>(centers.norms[start + lane]);
        queries[((pairs + step_word) * lanes) + lane] = std::bit_cast<std::int32_t>(1.0F);
      }
      get_kernels().bound_tile_distances(level.view, queries.data(), distances.data());
      for (Index lane = 0; lane < count; ++lane) {
        for (Index tile = 0; tile < tiles; ++tile)
          level.tile_distances[((start + lane) * stride) + tile] = distances[(tile * lanes) + lane];
      }
    }
  });
}

/// A tile's center is its mean, truncated toward zero so that its norm does not exceed `radius`.
void add_tiles(const Coordinates& points, std::span<const std::int32_t> order,
               QuantizedCodebook& level, Executor& executor) {
  const Index size = level.view.groups_per_tile * group_size;
  const Index tiles = ceil_div(std::ssize(order), size);
  const Index stride = points.stride;
  Coordinates centers(tiles, level.view.pair_count);
  level.tile_radii.resize(round_up(tiles, group_size));
  const auto dot = [&](const std::int16_t* a, const std::int16_t* b) {
    std::int32_t total = 0;
    for (Index c = 0; c < stride; ++c) total += a[c] * b[c];
    return Index{total};
  };
  executor.for_ranges(tiles, 64 * size * stride, [&](Index first, Index end) {
    std::vector<std::int32_t> total;
    for (Index tile = first; tile < end; ++tile) {
      const auto members =
          order.subspan(tile * size, std::min<Index>(size, std::ssize(order) - (tile * size)));
      total.assign(stride, 0);
      for (const std::int32_t unit : members) {
        for (Index c = 0; c < stride; ++c) total[c] += points.at(unit)[c];
      }
      std::int16_t* const center = &centers.values[tile * stride];
      for (Index c = 0; c < stride; ++c)
        center[c] = static_cast<std::int16_t>(total[c] / static_cast<double>(members.size()));
      const Index norm = dot(center, center);
      Index squared = 0;
      for (const std::int32_t unit : members) {
        squared = std::max(squared, norm + dot(points.at(unit), points.at(unit)) -
                                        (2 * dot(points.at(unit), center)));
      }
      centers.norms[tile] = static_cast<float>(norm);
      level.tile_radii[tile] = std::sqrt(static_cast<float>(squared)) * 1.0001F;
    }
  });
  level.view.centers = pack_points(centers, tiles, nullptr, level.centers, executor);
  level.view.tile_radii = level.tile_radii.data();
  add_tile_distances(centers, level, executor);
}

}  // namespace

QuantizedCodebookSet::QuantizedCodebookSet(const PreparedCodebook& codebook,
                                           const AffineTransform& transform, QuantizedLayout layout,
                                           bool omits_full_level, Executor& executor) {
  if (layout.max_axis_count > 0) axes_ = Axes(codebook, transform, layout.max_axis_count, executor);
  for (const Index axes : axis_counts) {
    if (axes <= layout.max_axis_count)
      levels_.emplace_back(transform, axes_, axes, codebook.columns());
  }
  if (!omits_full_level) levels_.emplace_back(transform, axes_, 0, codebook.columns());

  // Testing centers and scoring the remaining tiles cost least when both grow as sqrt(units).
  // With few columns, the test itself outweighs the products, and tiles should be larger.
  const double ideal_groups = std::sqrt(codebook.count()) / (codebook.columns() <= 8 ? 22 : 32);
  const Index groups_per_tile =
      layout.has_tiles ? std::max<Index>(1, std::llround(ideal_groups)) : 8;
  for (QuantizedCodebook& level : levels_) {
    level.has_fallback = !omits_full_level;
    level.view.groups_per_tile = groups_per_tile;
    const Coordinates points = embed_units(codebook, level, executor);
    // Quads save a fixed time per score, and score a row with several candidates again. Their
    // shifts are slow with SSE2. Distant units need the exact step, so this follows `embed_units`.
    level.view.supports_quads =
        level.axis_count == 0 && codebook.columns() <= 64 && get_kernels().lanes >= 16;
    if (unit_order_.empty()) {
      const Index tile_size = layout.has_tiles ? groups_per_tile * group_size : codebook.count();
      unit_order_ = order_by_tile(points.at(0), codebook.count(), points.stride,
                                  std::min<Index>(points.stride, 128), tile_size, executor);
    }
    level.unit_order = unit_order_.data();
    level.view.units =
        pack_points(points, codebook.count(), level.unit_order, level.units, executor);
    if (layout.has_tiles) add_tiles(points, unit_order_, level, executor);
  }
}

}  // namespace somite::detail
