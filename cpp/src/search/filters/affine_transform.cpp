#include "search/filters/affine_transform.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

namespace somite::detail {
namespace {
/// The filters' error terms assume that columns times float32's rounding error is well below 1.
constexpr Index max_column_count = Index{1} << 20U;

/// The mean of up to 64 evenly spaced units, in their precision. It is exact for a constant column.
std::vector<double> compute_center(const Block& units, Executor& executor) {
  const Index count = std::min<Index>(units.source.count, 64);
  std::vector<double> center(units.source.rows->columns);
  executor.for_ranges(std::ssize(center), 4 * count, [&](Index start, Index end) {
    units.visit_type([&]<class T>(T) {
      const T* const first = units.row<T>(0);
      for (Index i = 1; i < count; ++i) {
        const T* const unit = units.row<T>(i * units.source.count / count);
        for (Index c = start; c < end; ++c) center[c] += static_cast<double>(unit[c]) - first[c];
      }
      for (Index c = start; c < end; ++c)
        center[c] = static_cast<T>(first[c] + (center[c] / static_cast<double>(count)));
    });
  });
  return center;
}

/// Returns unit `i` of a low-discrepancy sequence, which no grid width makes periodic.
Index get_sample_unit(Index i, Index count) { return ((((i + 1) * 40503) % 65536) * count) >> 16U; }

/// Returns whether consecutive units, which are adjacent on the grid, are often so close together
/// that 16 bits over `max_distance` may not distinguish them.
bool has_wide_range(const PreparedCodebook& codebook, const std::vector<double>& scale,
                    double max_distance) {
  // The bound for distant units in quantized/codebook.hpp assumes this number of columns.
  if (codebook.count() < 32 || codebook.columns() > (1 << 16)) return false;
  const Block& units = codebook.block();
  const ExactReduction reduce =
      get_kernels().get_exact_reduction(Reduction::squared_l2, units.f64, units.f64, false);
  Index close_count = 0;
  for (Index i = 0; i < 16; ++i) {
    const Index unit = get_sample_unit(i, codebook.count() - 1);
    close_count += reduce(units.untyped_row(unit), units.untyped_row(unit + 1), scale.data(),
                          codebook.columns()) < std::pow(max_distance / 256, 2);
  }
  return close_count >= 2;
}

/// Per column, the middle of the densest quarter of a sample. Unlike the median, it stays among the
/// typical units if an extreme value has moved most of them.
std::vector<double> compute_mode(const Block& units) {
  constexpr Index count = 32;
  std::vector<double> mode(units.source.rows->columns);
  std::array<double, count> values{};
  for (Index c = 0; c < std::ssize(mode); ++c) {
    for (Index i = 0; i < count; ++i)
      values[i] = units.value(get_sample_unit(i, units.source.count), c);
    std::ranges::sort(values);
    Index best = 0;
    for (Index i = 1; i + (count / 4) < count; ++i) {
      if (values[i + (count / 4)] - values[i] < values[best + (count / 4)] - values[best]) best = i;
    }
    mode[c] = values[best + (count / 8)];
  }
  return mode;
}

/// Returns a radius around the typical units, or `max_distance` if no unit is far outside it. The
/// typical units are the first concentration of distances that only a sparse tail follows.
double find_typical_radius(const std::vector<double>& distances, double max_distance) {
  std::array<double, 256> sample{};
  for (Index i = 0; i < std::ssize(sample); ++i)
    sample[i] = distances[get_sample_unit(i, std::ssize(distances))];
  std::ranges::sort(sample);
  const auto count_between = [&](double low, double high) {
    return std::ranges::upper_bound(sample, high) - std::ranges::upper_bound(sample, low);
  };
  for (const double distance : sample) {
    if (32 * distance > max_distance) break;
    const Index count = count_between(distance / 4, distance);
    if (8 * count >= std::ssize(sample) && 2 * count_between(distance, 4 * distance) <= count)
      return std::max({4 * distance, max_distance * 0x1p-32, min_spread});
  }
  return max_distance;
}

bool are_units_equal(const PreparedCodebook& codebook) {
  const Block& units = codebook.block();
  const auto size = static_cast<std::size_t>(codebook.columns()) * (units.f64 ? 8 : 4);
  for (Index unit = 1; unit < codebook.count(); ++unit) {
    if (std::memcmp(units.untyped_row(0), units.untyped_row(unit), size) != 0) return false;
  }
  return true;
}

}  // namespace

AffineTransform::AffineTransform(const PreparedCodebook& codebook, const std::vector<double>& scale,
                                 Executor& executor)
    : center_(compute_center(codebook.block(), executor)), needs_f64_(codebook.block().f64) {
  const Index columns = codebook.columns();
  if (codebook.has_zero_norm_unit() || columns > max_column_count) return;
  const ExactReduction reduce =
      get_kernels().get_exact_reduction(Reduction::squared_l2, true, codebook.block().f64, false);
  std::vector<double> distances(codebook.count());
  const auto compute_distances = [&] {
    executor.for_ranges(codebook.count(), 8 * (columns + 16), [&](Index first, Index end) {
      for (Index unit = first; unit < end; ++unit)
        distances[unit] = std::sqrt(
            reduce(center_.data(), codebook.block().untyped_row(unit), scale.data(), columns));
    });
    return std::ranges::max(distances);
  };
  double max_distance = compute_distances();
  has_equal_units_ = max_distance == 0 && are_units_equal(codebook);
  if (!(max_distance >= min_spread && max_distance <= max_spread)) return;
  if (has_wide_range(codebook, scale, max_distance)) {
    center_ = compute_mode(codebook.block());
    const double furthest = compute_distances();
    max_distance = find_typical_radius(distances, furthest);
    has_distant_units_ = max_distance < furthest;
  }

  max_norm_ = 32700 - std::sqrt(static_cast<float>(columns));
  // The margin covers the error of a computed norm, so that a unit's step is always 1.
  const double radius = max_norm_ / (1.01 + (static_cast<double>(columns) * 0x1p-22));
  radius_ = static_cast<float>(radius * 1.0001);
  const double scale_factor = radius / max_distance;
  underflow_error_ = 0x1p-50 + (1e-158 * scale_factor);
  unit_norms_.resize(codebook.count());
  std::ranges::transform(distances, unit_norms_.begin(), [&](double distance) {
    return static_cast<float>(distance * scale_factor);
  });
  factor_.resize(columns);
  for (Index c = 0; c < columns; ++c) {
    factor_[c] = scale[c] * scale_factor;
    if (scale[c] == 0) {
      center_[c] = 0;  // A difference could overflow, and infinity times 0 is NaN.
      continue;
    }
    if (!std::isnormal(factor_[c])) return;
    // Above the lower bound, a difference that overflows float32 is out of every filter's range.
    needs_f64_ = needs_f64_ || factor_[c] < 1e-20 || factor_[c] > 1e30;
  }
  is_valid_ = true;
  has_equal_factors_ = std::ranges::count(factor_, factor_[0]) == columns;
  if (needs_f64_) return;
  center32_.assign(center_.begin(), center_.end());
  factor32_.assign(factor_.begin(), factor_.end());
}

void AffineTransform::transform_query_block(const Block& block, const std::int32_t* indices,
                                            Index count, float* out, ColumnSlice slice) const {
  const Kernels& kernels = get_kernels();
  if (needs_f64_ && !block.f64) {
    for (Index lane = 0; lane < kernels.lanes; ++lane)
      transform_in_f64(block, indices[std::min(lane, count - 1)], out + lane, kernels.lanes, slice);
    return;
  }
  block.visit_type([&]<class T>(T) {
    std::array<const T*, max_lanes> rows;
    for (Index lane = 0; lane < kernels.lanes; ++lane)
      rows[lane] = block.row<T>(indices[std::min(lane, count - 1)]) + slice.first;
    kernels.for_type<T>().transform_query_block(rows.data(), get_view<T>(slice), out);
  });
}

float AffineTransform::transform_in_f64(const Block& block, Index i, float* out, Index stride,
                                        ColumnSlice slice) const {
  double squares = 0;  // A serial float32 sum would exceed the 8-bit filter's `sum_error_`.
  const Index end = slice.first + get_view<double>(slice).columns;
  for (Index c = slice.first; c < end; ++c, out += stride) {
    *out = static_cast<float>((block.value(i, c) - center_[c]) * factor_[c]);
    squares += static_cast<double>(*out) * *out;
  }
  return static_cast<float>(squares);
}

float AffineTransform::transform_row(const Block& block, Index i, float* out,
                                     ColumnSlice slice) const {
  if (needs_f64_ && !block.f64) return transform_in_f64(block, i, out, 1, slice);
  return block.visit_type([&]<class T>(T) {
    return get_kernels().for_type<T>().transform_row(block.row<T>(i) + slice.first,
                                                     get_view<T>(slice), out);
  });
}

}  // namespace somite::detail
