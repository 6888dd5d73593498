// What validation, scaling and distances need to know about an encoding.
#pragma once

#include <somite/encoding.hpp>
#include <vector>

#include "base/buffer.hpp"

namespace somite::detail {

/// Throws std::invalid_argument for inconsistent fields, or sizes that could overflow.
void validate_encoding(const Encoding& encoding);

/// Repeats each source column's value for its encoded columns. Empty `values` stay empty.
std::vector<double> expand_source_values(const Encoding& encoding,
                                         const std::vector<double>& values);

/// Returns the encoded columns that are indicators, in ascending order, without the first
/// `skipped_count` of each categorical column.
std::vector<Index> list_indicators(const Encoding& encoding, Index skipped_count = 0);

}  // namespace somite::detail
