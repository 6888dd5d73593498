#include "train/initialization.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <unordered_set>

#include "base/errors.hpp"
#include "data/encoding.hpp"
#include "statistics/covariance.hpp"
#include "statistics/limits.hpp"
#include "statistics/moments.hpp"
#include "statistics/sampler.hpp"

namespace somite::detail {
namespace {

constexpr double max_default_unit_count = 4096;

/// Counts the distinct usable rows, up to the count at which the default shape reaches its maximum.
double count_distinct_rows(const Source& source, Executor& executor) {
  const Selection& rows = source.resident_rows();
  const Index columns = source.columns();
  const auto max_distinct_count = static_cast<std::size_t>(std::pow(max_default_unit_count / 5, 2));
  std::unordered_set<std::size_t> hashes;
  RowReader reader(true);
  SparseRow row;
  Index usable_count = 0;
  for (Index i = 0; i < rows.count && hashes.size() < max_distinct_count; ++i) {
    if (i % 1024 == 0) executor.poll();
    if (rows.weight(i) == 0) continue;
    std::uint64_t hash = 0;
    Index missing_count = 0;
    const auto hash_value = [&](Index column, double value) {
      missing_count += static_cast<Index>(std::isnan(value));
      if (value != 0)
        hash += mix_bits((std::isnan(value) ? 1 : std::bit_cast<std::uint64_t>(value)) +
                         mix_bits(column));
    };
    if (rows.rows->is_sparse()) {
      row.read(*rows.rows, rows.row(i));
      for (Index j = 0; j < row.count; ++j) hash_value(row.columns[j], row.values[j]);
    } else {
      const double* const values = reader.read(rows.slice(i, 1)).row<double>(0);
      for (Index c = 0; c < columns; ++c) hash_value(c, values[c]);
    }
    if (missing_count == columns) continue;
    hashes.insert(hash);
    ++usable_count;
  }
  const double extrapolation_factor =
      source.is_fully_resident() ? 1
                                 : static_cast<double>(source.moments().counted) /
                                       static_cast<double>(std::max<Index>(usable_count, 1));
  return static_cast<double>(hashes.size()) * extrapolation_factor;
}

Shape get_default_shape(const Options& options, const Source& source,
                        const std::vector<PrincipalAxis>& plane, Executor& executor) {
  double rows = source.moments().total_weight;
  if (rows < static_cast<double>(source.moments().counted))
    rows = std::max(rows, count_distinct_rows(source, executor));
  const double units = std::min(5 * std::sqrt(rows), max_default_unit_count);
  const double spread_ratio = plane[0].sum_of_squares > 0
                                  ? std::sqrt(plane[0].sum_of_squares / plane[1].sum_of_squares)
                                  : 1;
  const double row_height = Grid({1, 1}, options.grid).period().y;
  const double ratio = std::clamp(spread_ratio * row_height, 1.0, 3.0);
  const Index step = options.grid == GridKind::hex && options.toroidal ? 2 : 1;
  const Index height =
      step * std::max<Index>(1, std::llround(std::sqrt(units / ratio) / static_cast<double>(step)));
  const Index width =
      std::clamp<Index>(std::llround(units / static_cast<double>(height)), height, 3 * height);
  return {height, std::min(width, static_cast<Index>(max_default_unit_count) / height)};
}

bool has_observed_value(const Selection& rows, Index i, RowReader& reader) {
  return rows.is_finite_sparse || reader.read(rows.slice(i, 1)).count_non_nan(0) > 0;
}

std::vector<PrincipalAxis> compute_initial_plane(const Options& options, const Source& source,
                                                 const MetricSpace& space, const Moments& moments,
                                                 Executor& executor) {
  Selection rows = source.resident_rows();
  RowSample sample;
  // At this size, the axes' sampling error is far below the change that the first epoch makes.
  const Index sample_size = std::clamp<Index>((1 << 23) / rows.values_per_row(), 1024, 8192);
  if (options.subsample && rows.count > sample_size) {
    sample = draw_stratified_sample(rows, sample_size, Random(0, Purpose::axes));
    rows = sample.select_from(rows);
  }
  // Scales the largest sum of squares to about 1, for any magnitude of the values and weights.
  double spread = 0;
  for (Index c = 0; c < space.columns(); ++c)
    spread = std::max(spread, (moments.max[c] - moments.min[c]) * space.scale[c]);
  double weight = 0;
  RowReader reader;
  for (Index i = 0; i < rows.count; ++i) {
    if (moments.counted == moments.rows || has_observed_value(rows, i, reader))
      weight += rows.weight(i);
  }
  if (weight == 0) weight = 1;
  if (spread == 0) spread = 1;
  std::vector<double> factor = space.scale;
  for (double& value : factor) value = value / spread / std::sqrt(weight);
  std::vector<PrincipalAxis> plane =
      compute_principal_plane({rows, &space, moments.mean, factor}, executor);
  for (PrincipalAxis& axis : plane) {
    for (Index c = 0; c < space.columns(); ++c) {
      const bool has_variation = space.scale[c] > 0 && moments.max[c] > moments.min[c];
      axis.direction[c] *=
          has_variation ? std::sqrt(axis.sum_of_squares) * spread / space.scale[c] : 0;
    }
  }
  return plane;
}

/// Returns up to `count` distinct rows that have a positive weight and an observed value.
std::vector<Index> sample_rows(const Selection& rows, Index count, const Random& random) {
  std::vector<Index> indices;
  RowReader reader;
  for (Index n = 0; n < rows.count && std::ssize(indices) < count; ++n) {
    const Index i = random.permute_index(n, rows.count);
    if (rows.weight(i) > 0 && has_observed_value(rows, i, reader)) indices.push_back(i);
  }
  return indices;
}

template <class T>
std::vector<T> create_initial_codebook(const Options& options, const Source& source,
                                       const MetricSpace& space, const Moments& moments,
                                       const Grid& grid, const std::vector<PrincipalAxis>& plane,
                                       Executor& executor) {
  const Index columns = space.columns();
  const Random random(options.random_state, Purpose::start);
  const std::vector<Index> sample_indices =
      options.init == Init::sample ? sample_rows(source.resident_rows(), grid.units(), random)
                                   : std::vector<Index>();
  const Position max_position{
      static_cast<double>(grid.shape().cols - 1) +
          (grid.shape().rows > 1 ? static_cast<double>(grid.shift(1)) / 2 : 0),
      grid.position(grid.units() - 1).y};

  const auto normalize_coordinate = [](double coordinate, double extent) {
    return extent > 0 ? (2 * coordinate / extent) - 1 : 0;
  };
  std::vector<T> codebook;
  reserve_large(codebook, grid.units() * columns);
  codebook.resize(grid.units() * columns);
  executor.for_ranges(grid.units(), 16 * columns, [&](Index first, Index end) {
    MetricReader reader(&space, true);
    for (Index unit = first; unit < end; ++unit) {
      T* const out = &codebook[unit * columns];
      const auto fill_unit = [&](const auto& get_value) {
        for (Index c = 0; c < columns; ++c) {
          const double value = get_value(c);
          out[c] = static_cast<T>(std::clamp<double>(std::isnan(value) ? moments.mean[c] : value,
                                                     std::numeric_limits<T>::lowest(),
                                                     std::numeric_limits<T>::max()));
        }
      };
      if (options.init == Init::pca) {
        const Position position = grid.position(unit);
        double major = normalize_coordinate(position.x, max_position.x);
        double minor = normalize_coordinate(position.y, max_position.y);
        if (grid.shape().rows > grid.shape().cols) std::swap(major, minor);
        fill_unit([&](Index c) {
          return moments.mean[c] + (major * plane[0].direction[c]) +
                 (minor * plane[1].direction[c]);
        });
      } else if (options.init == Init::random) {
        fill_unit([&](Index c) {
          return moments.min[c] +
                 (random.draw_uniform((unit * columns) + c) * (moments.max[c] - moments.min[c]));
        });
      } else if (options.init == Init::sample) {
        const Block block = reader.read(source.resident_rows().slice(
            sample_indices.at(unit % std::max<Index>(std::ssize(sample_indices), 1)), 1));
        fill_unit([&](Index c) { return block.value(0, c); });
      } else {
        fill_unit([&](Index c) { return options.start.codebook[(unit * columns) + c]; });
      }
      for (const Index c : space.nonnegative_columns) out[c] = std::max<T>(out[c], 0);
      for (const Index c : space.masked_columns) out[c] = std::numeric_limits<T>::quiet_NaN();
    }
  });
  return codebook;
}

void check_start_codebook(const Options& options, const Grid& grid, Index columns) {
  const std::vector<double>& values = options.start.codebook;
  if (std::ssize(values) != grid.units() * columns) {
    throw_invalid_argument("init has ", values.size(), " values, but a map of ", grid.units(),
                           " units on data with ", columns, " columns needs ",
                           grid.units() * columns);
  }
  if (std::all_of(values.begin(), values.begin() + columns,
                  [](double value) { return std::isnan(value); }))
    throw_invalid_argument("init is NaN in every column of unit 0");
  for (Index index = 0; index < std::ssize(values); ++index) {
    if (std::isinf(values[index]) ||
        std::isnan(values[index]) != std::isnan(values[index % columns]))
      throw_invalid_argument("init is not finite in unit ", index / columns, ", column ",
                             index % columns);
  }
}

}  // namespace

Magnitude compute_mean_magnitude(const Selection& rows, const MetricSpace& space) {
  const Index count = std::clamp<Index>((1 << 18) / space.columns(), 8, 128);
  const RowSample sample = draw_stratified_sample(rows, count, Random(0, Purpose::start));
  RowReader reader(true);
  MetricReader normalizing_reader(&space);
  Magnitude mean{0, 0};
  double total_weight = 0;
  for (Index i = 0; i < std::ssize(sample.rows); ++i) {
    const Selection row = sample.select_from(rows).slice(i, 1);
    const Magnitude magnitude = fit_magnitude(reader.read(row).row<double>(0),
                                              normalizing_reader.read(row).row<double>(0), space);
    if (!(magnitude.norm > 0 && std::isfinite(magnitude.norm + magnitude.offset))) continue;
    total_weight += sample.weights[i];
    mean.norm += (magnitude.norm - mean.norm) * (sample.weights[i] / total_weight);
    mean.offset += (magnitude.offset - mean.offset) * (sample.weights[i] / total_weight);
  }
  return total_weight > 0 ? mean : Magnitude{};
}

Moments compute_training_moments(const Source& source, const MetricSpace& space,
                                 Executor& executor) {
  Moments moments = space.is_angular() ? compute_moments(source.resident_rows(), space, executor)
                                       : source.moments();
  for (Index c = 0; c < space.columns(); ++c) {
    if (moments.weight[c] == 0) moments.mean[c] = moments.min[c] = moments.max[c] = 0;
  }
  return moments;
}

Model create_initial_model(const Options& options, const Source& source, const MetricSpace& space,
                           const Moments& moments, Executor& executor) {
  std::optional<Grid> grid = options.start.grid;
  if (!grid && options.shape) grid = Grid(*options.shape, options.grid, options.toroidal);
  if (grid) check_memory(grid->units(), space.columns());
  std::vector<PrincipalAxis> plane;
  if (!grid || options.init == Init::pca)
    plane = compute_initial_plane(options, source, space, moments, executor);
  if (!grid)
    grid =
        Grid(get_default_shape(options, source, plane, executor), options.grid, options.toroidal);
  check_memory(grid->units(), space.columns());
  if (options.init == Init::given) check_start_codebook(options, *grid, space.columns());

  Model model{.grid = *grid, .columns = space.columns(), .scale = space.given_scale};
  model.trailing_indicators = list_indicators(options.encoding, 1);
  model.metric_parameters = space.parameters;
  if (space.is_angular()) model.magnitude = compute_mean_magnitude(source.resident_rows(), space);
  if (needs_float64(source.resident_rows().rows->dtype)) {
    model.codebook = std::make_shared<Codebook>(
        create_initial_codebook<double>(options, source, space, moments, *grid, plane, executor));
  } else {
    model.codebook = std::make_shared<Codebook>(
        create_initial_codebook<float>(options, source, space, moments, *grid, plane, executor));
  }
  return model;
}

}  // namespace somite::detail
