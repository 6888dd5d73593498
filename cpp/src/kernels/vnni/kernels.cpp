// VNNI speeds up the 16-bit products of the AVX-512 table, and adds the 8-bit product.
#include <cstring>

#include "kernels/node_scan.hpp"
#include "kernels/prefetch_queue.hpp"
#include "kernels/quantized_scan.hpp"

namespace somite::detail {
namespace {

/// `height` rows by `groups` groups of the result, kept in registers for the whole depth.
template <Index height, Index groups>
void multiply_int8_tile(Int8ProductArguments& p, Index row, Index group) {
  PrefetchQueue next_rows = p.next_rows;
  const Index depth = p.depth;
  const std::int8_t* rows = p.rows + (row * int8_row_stride);
  const std::uint8_t* units = p.units + (group * group_size * depth);
  std::array<std::array<Ints, groups>, height> totals;
  SOMITE_UNROLL for (auto& line : totals) {
    SOMITE_UNROLL for (Ints& total : line) total = Ints(0);
  }
  for (const std::int8_t* const end = rows + depth; rows < end;
       rows += 4, units += 4 * group_size) {
    if constexpr (height > 1) prefetch_next_line(next_rows);
    std::array<Ints, groups> right;
    SOMITE_UNROLL for (Index g = 0; g < groups; ++g) right[g] =
        _mm512_load_si512(units + (g * group_size * depth));
    SOMITE_UNROLL for (Index i = 0; i < height; ++i) {
      std::int32_t left = 0;
      std::memcpy(&left, rows + (i * int8_row_stride), 4);
      SOMITE_UNROLL for (Index g = 0; g < groups; ++g) totals[i][g] =
          _mm512_dpbusd_epi32(totals[i][g], right[g], Ints(left));
    }
  }
  p.next_rows = next_rows;
  const Index stride = p.out_stride;
  std::int32_t* const out = p.out + (row * stride) + (group * group_size);
  SOMITE_UNROLL for (Index i = 0; i < height; ++i) {
    SOMITE_UNROLL for (Index g = 0; g < groups; ++g) totals[i][g].store_unaligned(
        out + (i * stride) + (g * group_size));
  }
}

/// Uses tiles of `groups` groups, and then narrower ones for the remainder.
template <Index height, Index groups>
void multiply_int8(Int8ProductArguments p, Index group) {
  // A tile of one group would be limited by its loads, so 4 groups are split into 2 and 2.
  for (; group + groups <= p.group_count && (groups != 3 || group + 4 != p.group_count);
       group += groups) {
    for (Index row = 0; row < p.row_count; row += height)
      multiply_int8_tile<height, groups>(p, row, group);
  }
  if constexpr (groups > 1) multiply_int8<height, groups - 1>(p, group);
}

}  // namespace

void SOMITE_INSTALL_KERNELS(Kernels& table) {
  install_quantized_kernels(table);
  table.nodes.scan_quantized = scan_node<QuantizedTerms, false>;
  table.int8 = {.multiply_block = [](const Int8ProductArguments& p) { multiply_int8<8, 3>(p, 0); },
                .multiply_row = [](const Int8ProductArguments& p) { multiply_int8<1, 8>(p, 0); },
                .depth_multiple = 16,
                .unit_offset = 128,
                .speedup = 2};
}

}  // namespace somite::detail
