// Arm's dot product extension adds the 8-bit product to the NEON table.
#include "kernels/kernels.hpp"

#include <arm_neon.h>

#include "kernels/prefetch_queue.hpp"

namespace somite::detail {
namespace {

constexpr Index vectors_per_group = group_size / 4;

/// `height` rows by `groups` groups of the result, kept in registers for the whole depth.
template <Index height, Index groups>
void multiply_int8_tile(const Int8ProductArguments& p, Index row, Index group,
                        PrefetchQueue& next_rows) {
  constexpr Index vector_count = groups * vectors_per_group;
  const Index depth = p.depth;
  const auto* const units = reinterpret_cast<const std::int8_t*>(p.units);
  // NOLINTBEGIN(modernize-avoid-c-arrays): `std::array` would drop the vectors' attributes.
  int32x4_t totals[height][vector_count]{};
  for (Index c = 0; c < depth; c += 16) {
    prefetch_next_line(next_rows);
    int8x16_t left[height];
    // NOLINTEND(modernize-avoid-c-arrays)
    for (Index i = 0; i < height; ++i)
      left[i] = vld1q_s8(p.rows + ((row + i) * int8_row_stride) + c);
    for (Index v = 0; v < vector_count; ++v) {
      const std::int8_t* const right =
          units + (v % vectors_per_group * 16) +
          (((group + (v / vectors_per_group)) * depth + c) * group_size);
      for (Index i = 0; i < height; ++i) {
        int32x4_t& total = totals[i][v];
        total = vdotq_laneq_s32(total, vld1q_s8(right), left[i], 0);
        total = vdotq_laneq_s32(total, vld1q_s8(right + (4 * group_size)), left[i], 1);
        total = vdotq_laneq_s32(total, vld1q_s8(right + (8 * group_size)), left[i], 2);
        total = vdotq_laneq_s32(total, vld1q_s8(right + (12 * group_size)), left[i], 3);
      }
    }
  }
  for (Index i = 0; i < height; ++i) {
    std::int32_t* const out = p.out + ((row + i) * p.out_stride) + (group * group_size);
    for (Index v = 0; v < vector_count; ++v) vst1q_s32(out + (4 * v), totals[i][v]);
  }
}

template <Index height, Index groups>
void multiply_int8(const Int8ProductArguments& p) {
  PrefetchQueue next_rows = p.next_rows;
  for (Index group = 0; group < p.group_count; group += groups) {
    for (Index row = 0; row < p.row_count; row += height)
      multiply_int8_tile<height, groups>(p, row, group, next_rows);
  }
}

}  // namespace

void SOMITE_INSTALL_KERNELS(Kernels& table) {
  table.int8 = {.multiply_block = multiply_int8<4, 1>,
                .multiply_row = multiply_int8<1, 2>,
                .depth_multiple = 16,
                .unit_offset = 0,
                .speedup = 4};
}

}  // namespace somite::detail
