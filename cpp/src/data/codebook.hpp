// The units' vectors.
#pragma once

#include <somite/rows.hpp>
#include <variant>
#include <vector>

#include "base/buffer.hpp"

namespace somite::detail {

/// Units by columns. A masked column, which has had no value, is NaN in every unit.
using Codebook = std::variant<std::vector<float>, std::vector<double>>;

inline Rows get_rows_view(const Codebook& codebook, Index columns) {
  return std::visit(
      [&](const auto& values) {
        return Rows::dense(values.data(), std::ssize(values) / columns, columns);
      },
      codebook);
}

}  // namespace somite::detail
