// The transformed units in a tree of bounding boxes, which bounds any reduction over any subset of
// the columns.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include "kernels/node_arguments.hpp"
#include "search/filters/affine_transform.hpp"

namespace somite::detail {

/// Child `j` of node `i` is node `i * group_size + j` of the level below. The children of level 0
/// are units, and the highest level has one node.
class BoxTree {
 public:
  BoxTree(const PreparedCodebook& codebook, const AffineTransform& transform, Executor& executor);

  /// Adds a copy of the nodes with 16-bit coordinates. The transform must have no distant units.
  void quantize_nodes(Reduction reduction, const AffineTransform& transform, Executor& executor);
  [[nodiscard]] bool has_quantized_nodes() const { return quantization_.factor > 0; }
  [[nodiscard]] const NodeQuantization& quantization() const { return quantization_; }

  [[nodiscard]] Index level_count() const { return std::ssize(levels_); }
  [[nodiscard]] Index get_word_count(bool is_quantized) const {
    return is_quantized ? ceil_div(columns_, 2) : columns_;
  }
  /// See `NodeScan::children`.
  [[nodiscard]] const float* get_children(Index level, Index node, bool is_quantized) const {
    const Level& nodes = levels_[level];
    return &(is_quantized ? nodes.pairs : nodes.values)[node * get_node_size(level, is_quantized)];
  }
  [[nodiscard]] Index count_children(Index level, Index node) const {
    return std::min(group_size, levels_[level].child_count - (node * group_size));
  }
  [[nodiscard]] std::int32_t get_unit(Index leaf, Index child) const {
    return unit_order_[(leaf * group_size) + child];
  }

 private:
  struct Level {
    [[nodiscard]] Index node_count() const { return ceil_div(child_count, group_size); }

    Index child_count;
    Buffer<float> values{}, pairs{};
  };

  [[nodiscard]] Index get_node_size(Index level, bool is_quantized = false) const {
    return get_word_count(is_quantized) * group_size * (level == 0 ? 1 : 2);
  }
  void store_box(Index level, Index node, const float* low, const float* high);

  Index columns_;
  std::vector<std::int32_t> unit_order_;
  std::vector<Level> levels_;
  NodeQuantization quantization_;
};

/// One thread's memory for searching a `BoxTree`.
struct BoxTreeScratch {
  struct Candidate {
    float score;
    std::int32_t unit;
  };
  struct RowState {
    Candidate* candidates;
    std::int32_t count, max_count;
    std::int32_t row, non_nan_count;
    float absolute_error;
  };

  /// The capacity of a row's list: enough for a few ties, and then for one more leaf.
  static Index get_candidate_count(Index k) { return (2 * k) + 22 + group_size; }

  /// One row at a time also has capacity for all units.
  void reserve(Index row_count, Index k, Index unit_count, Index columns) {
    const Index level_count = 1 + (std::bit_width(static_cast<std::uint64_t>(unit_count)) / 4);
    // See `BoxTreeSearch::visit_node`.
    list_size = round_up(row_count + 1 + max_lanes, group_size);
    floats.reserve(level_count * list_size * (group_size + 1));
    integers.reserve(level_count * list_size * 3);
    values.reserve((row_count * (columns + 1)) + max_lanes);
    unquantized_row.reserve(columns + max_lanes);
    limits.reserve(row_count);
    states.reserve(row_count);
    candidates.reserve((row_count * get_candidate_count(k)) + unit_count);
  }

  Index list_size = 0;
  Buffer<float> floats, values, unquantized_row, limits;
  Buffer<std::int32_t> integers;
  Buffer<RowState> states;
  Buffer<Candidate> candidates;
};

}  // namespace somite::detail
