// AMX overrides VNNI's 8-bit product for blocks of rows. One row would leave a tile nearly empty.
#include <immintrin.h>

#include "kernels/amx/int8_product.hpp"

namespace somite::detail {

void SOMITE_INSTALL_KERNELS(Kernels& table) {
  table.int8.multiply_block = multiply_int8_with_amx;
  table.int8.depth_multiple = amx_tile_bytes;
  table.int8.speedup = 8;
}

}  // namespace somite::detail
