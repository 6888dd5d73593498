// An encoding as flat vectors that can be stored as tensors.
#pragma once

#include <somite/encoding.hpp>

#include "serialization/packed_strings.hpp"

namespace somite::detail {

struct PackedEncoding {
  /// For each source column: its kind, its list size or level count, and `is_declared`.
  std::vector<std::int64_t> columns;
  PackedStrings levels;
  std::vector<double> codes;
  /// For each dimension: its size and its coordinate count.
  std::vector<std::int64_t> dimensions;
  /// For each dimension: its name, its coordinate type, and its coordinates.
  PackedStrings dimension_texts;
};

PackedEncoding pack_encoding(const Encoding& encoding);
/// The result is not yet validated.
Encoding unpack_encoding(const PackedEncoding& packed);

void transfer_encoding(auto& file, auto& packed) {
  file.transfer("encoding.columns", packed.columns);
  transfer_strings(file, "encoding.levels", packed.levels);
  file.transfer("encoding.codes", packed.codes);
  file.transfer("encoding.dimensions", packed.dimensions);
  transfer_strings(file, "encoding.dimension_texts", packed.dimension_texts);
}

}  // namespace somite::detail
