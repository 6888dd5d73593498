// The coordinates of the quantized and dense filters: the codebook's center is the origin, columns
// are scaled, and the furthest unit just fits 16 bits. So offset and magnitude cost no precision.
// If extreme values have moved some units far away, only the others fit 16 bits.
#pragma once

#include <algorithm>
#include <limits>
#include <vector>

#include "metric/prepared_codebook.hpp"
#include "parallel/executor.hpp"
#include "statistics/limits.hpp"

namespace somite::detail {

/// Wide rows are processed in slices of columns, which stay in the cache.
struct ColumnSlice {
  Index first = 0;
  Index count = std::numeric_limits<Index>::max();  ///< Clamped to the columns that remain.
};

class AffineTransform {
 public:
  AffineTransform() = default;
  /// `scale` has the multiplier of each column.
  AffineTransform(const PreparedCodebook& codebook, const std::vector<double>& scale,
                  Executor& executor);

  /// False if the units coincide or are out of range. Dense rows are then searched exhaustively.
  [[nodiscard]] bool is_valid() const { return is_valid_; }
  /// All units have the same bits, as after a fit on constant rows.
  [[nodiscard]] bool has_equal_units() const { return has_equal_units_; }
  /// Rows must be read as float64, because the units are or the factors need it.
  [[nodiscard]] bool needs_f64() const { return needs_f64_; }
  [[nodiscard]] bool has_equal_factors() const { return has_equal_factors_; }
  /// Bounds the norm of every transformed unit that is not distant.
  [[nodiscard]] float radius() const { return radius_; }
  /// The norms of the transformed units, which are below 2^48.
  [[nodiscard]] const std::vector<float>& unit_norms() const { return unit_norms_; }
  [[nodiscard]] bool has_distant_units() const { return has_distant_units_; }
  [[nodiscard]] bool is_distant(Index unit) const { return unit_norms_[unit] > radius_; }
  /// Bounds the effect of underflow on a transformed distance, in float32 or in float64.
  [[nodiscard]] double underflow_error() const { return underflow_error_; }
  /// A vector of this norm still fits 16 bits when each coordinate is rounded.
  [[nodiscard]] float max_norm() const { return max_norm_; }

  template <class T>
  [[nodiscard]] AffineTransformView<T> get_view(ColumnSlice slice = {}) const {
    const Index count = std::min(slice.count, std::ssize(center_) - slice.first);
    if constexpr (std::is_same_v<T, float>) {
      return {center32_.data() + slice.first, factor32_.data() + slice.first, count};
    } else {
      return {center_.data() + slice.first, factor_.data() + slice.first, count};
    }
  }

  /// Transforms the rows `indices[0 .. count)` into `[column][lane]`. Unused lanes repeat the last.
  void transform_query_block(const Block& block, const std::int32_t* indices, Index count,
                             float* out, ColumnSlice slice = {}) const;
  /// Returns the squared norm of the result.
  float transform_row(const Block& block, Index i, float* out, ColumnSlice slice = {}) const;

 private:
  /// For float32 units whose factors float32 cannot represent.
  float transform_in_f64(const Block& block, Index i, float* out, Index stride,
                         ColumnSlice slice) const;

  std::vector<double> center_, factor_;
  std::vector<float> center32_, factor32_;
  std::vector<float> unit_norms_;
  double underflow_error_ = 0;
  float radius_ = 0;
  float max_norm_ = 0;
  bool is_valid_ = false;
  bool has_distant_units_ = false;
  bool needs_f64_ = false;
  bool has_equal_factors_ = false;
  bool has_equal_units_ = false;
};

}  // namespace somite::detail
