#pragma once

#include <cstdint>
#include <vector>

#include "parallel/executor.hpp"

namespace somite::detail {

/// Orders points so that each consecutive `tile_size` of them are close together.
///
/// Tiles follow the data, not the grid: a square of the grid that spans two clusters has a radius
/// that excludes nothing. Only the first `dimension_count` coordinates of each point are used.
/// With a `fanout` above 1, each consecutive `fanout` tiles are close together too, recursively.
std::vector<std::int32_t> order_by_tile(const std::int16_t* points, Index count, Index stride,
                                        Index dimension_count, Index tile_size, Executor& executor,
                                        Index fanout = 1);

}  // namespace somite::detail
