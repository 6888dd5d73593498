// The arguments of the kernels that compare one row with float64 units, packed as
// `[panel][column][unit]`. A panel has `TypedKernels<double>::panel_width` units.
#pragma once

#include <cstdint>

#include "kernels/kernels.hpp"

namespace somite::detail {

enum class PanelDistance : std::uint8_t {
  squared_l2,
  l1,
  l_infinity,
  tanimoto,
  cosine,
  correlation,
  dtw
};

/// Values of a row, each with the index of its column.
struct ColumnValues {
  const std::int32_t* columns = nullptr;
  const double* values = nullptr;
  Index count = 0;
};

/// One layer of a row, as its `PanelDistance` reads it.
struct LayerRow {
  /// Empty if the layer is missing. `dtw` keeps NaN in its position, and `correlation` has the
  /// weights of a unit's mean instead of the values.
  ColumnValues observed{};
  const double* scale = nullptr;  ///< One multiplier per element of `observed`.
  double missing_factor = 1;      ///< Multiplies a sum of differences.
  // For the distances that follow from a dot product:
  ColumnValues products{};  ///< The non-zero values, times their squared multipliers.
  double squared_norm = 0;
};

/// A row for `score_tanimoto`.
struct ScoreArguments {
  const std::int32_t* columns = nullptr;
  const float* values = nullptr;  ///< The negated non-zeros.
  Index count = 0;
  float squared_norm = 0;
};

struct PanelArguments {
  PanelDistance distance{};
  const LayerRow* row = nullptr;
  const double* units = nullptr;
  Index panel_count = 0;
  Index panel_stride = 0;
  /// Each unit's squared norm over the row's observed columns, or null to compute them.
  const double* squared_norms = nullptr;
  Index window = 0;           ///< For `dtw`, as is:
  double* scratch = nullptr;  ///< `panel_width` values per column.
  double factor = 1;
  double* out = nullptr;  ///< `factor` times each unit's distance is added to it.
};

}  // namespace somite::detail
