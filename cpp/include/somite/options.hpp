// The parameters of a map. Their names and defaults are the same as in Python.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <somite/encoding.hpp>
#include <somite/grid.hpp>
#include <somite/rows.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace somite {

/// The training rule: one update per epoch (batch) or per row (online).
enum class Algorithm : std::uint8_t { batch, online };
/// The curve that sigma and the learning rate follow during training.
enum class Decay : std::uint8_t { exponential, linear, inverse };
/// The function that weights an update by the grid distance from the winner.
enum class Neighborhood : std::uint8_t { gaussian, bubble, triangle, epanechnikov };
/// The order in which online training reads the rows.
enum class Order : std::uint8_t { shuffle, random, given };
/// The distance between a row and a unit. `callable` uses `Options::metric_function`.
enum class Metric : std::uint8_t {
  euclidean,
  cosine,
  correlation,
  manhattan,
  chebyshev,
  tanimoto,
  dtw,
  callable
};
/// The column scaling: none, by the standard deviation, or by the range.
enum class Scale : std::uint8_t { none, standard, range };
/// The source of the initial codebook. `given` uses `Options::start`.
enum class Init : std::uint8_t { pca, random, sample, given };

/// Returns the name of a value of an option's enum, such as "hex" for `GridKind::hex`.
template <class Enum>
SOMITE_API std::string_view name(Enum value);

/// Returns the enum value named `text`. Throws std::invalid_argument, listing the valid names.
template <class Enum>
SOMITE_API Enum parse(std::string_view text);

/// A value that changes from `start` to `end` during training. Without `end` it is constant, or
/// decays by `Options::time_constant`.
struct Range {
  double start = 0;
  std::optional<double> end{};
  bool operator==(const Range&) const = default;
};

/// A group of columns with its own metric. The distance between a row and a unit is the sum of
/// `weight * d / normalizer` over the layers in which the row has a value, where `d` is the layer's
/// distance, squared if it is Euclidean.
struct Layer {
  std::vector<std::int64_t> columns{};  ///< Source columns. Under DTW, in the order of time.
  Metric metric = Metric::euclidean;    ///< Any but `callable`.
  double weight = 1;                    ///< Positive.
  std::optional<double> normalizer{};   ///< Default: the mean `d` between the training rows.
  bool operator==(const Layer&) const = default;
};

/// Writes the distance from each of `rows` to each of `units`: rows by units, finite and not
/// negative. Both views are contiguous float64 and already multiplied by the map's scale, and NaN
/// in `rows` is a missing value. A method of the map calls it only on the calling thread.
using MetricFunction =
    std::function<void(const Rows& rows, const Rows& units, std::span<double> distances)>;

/// The initial state for `Init::given`. Only `codebook` is required; `SOM::as_start` sets every
/// field.
struct Start {
  std::vector<double> codebook{};  ///< Units by columns.
  std::optional<Grid> grid{};      ///< Replaces the options' shape, grid and toroidal.
  std::vector<double> scale{};     ///< Replaces the scale computed from the data.
  std::optional<double> sigma{};   ///< The default radius.
  std::optional<Metric> metric{};  ///< The metric that trained the codebook. It cannot change.
  /// How `scale` was computed. It applies to a column that gets its first values later.
  Scale scale_method = Scale::none;
  std::vector<Layer> layers{};  ///< An equal layer of the options inherits the normalizer.
  bool operator==(const Start&) const = default;
};

/// The parameters of a map. An empty optional selects a default that depends on the data or on
/// other options.
struct Options {
  std::optional<Shape> shape{};            ///< Default: about 5 * sqrt(rows) units, up to 4,096.
  GridKind grid = GridKind::rect;          ///< The arrangement of the units.
  bool toroidal = false;                   ///< Whether opposite edges are joined.
  Algorithm algorithm = Algorithm::batch;  ///< The training rule.
  std::optional<std::int64_t> epochs{};    ///< The number of passes over the data.
  std::optional<std::int64_t> steps{};     ///< Online: the number of updates, instead of epochs.
  std::optional<Range> sigma{};            ///< The neighborhood radius, in grid units.
  std::optional<Range> learning_rate{};    ///< Online: the step size, in (0, 1].
  Decay decay = Decay::exponential;        ///< How a `Range` is interpolated.
  std::optional<double> time_constant{};   ///< Decays a `Range` that has no `end`.
  Neighborhood neighborhood = Neighborhood::gaussian;  ///< The neighborhood function.
  std::optional<double> cutoff{};        ///< The influence is 0 beyond `cutoff * sigma`.
  Order order = Order::shuffle;          ///< Online: the row order.
  bool subsample = true;                 ///< Batch: if false, every epoch reads all rows.
  Metric metric = Metric::euclidean;     ///< The distance between a row and a unit.
  Scale scale = Scale::none;             ///< The column scaling.
  std::vector<double> feature_weight{};  ///< One per source column, or empty for all ones.
  Init init = Init::pca;                 ///< The source of the initial codebook.
  Start start{};                         ///< The initial state for `Init::given`.
  std::uint64_t random_state = 0;        ///< The seed.
  int n_threads = 0;                     ///< 0 uses all cores available to the process.
  /// "cpu", "cuda" or "cuda:N". If empty, each call runs where its rows are. It is not saved.
  std::string device{};
  /// How the rows were encoded. It determines the scale of indicators, and is saved with the map.
  Encoding encoding{};
  /// A partition of the columns, each part with its own metric. It replaces `metric`.
  std::vector<Layer> layers{};
  /// DTW: the largest shift between aligned columns. Default: a tenth of them, and at least 1.
  std::optional<std::int64_t> dtw_window{};
  /// Required by `Metric::callable`. It is not saved.
  std::shared_ptr<const MetricFunction> metric_function{};

  bool operator==(const Options&) const = default;
};

/// Throws std::invalid_argument, naming the parameter, for an invalid value or combination.
SOMITE_API void validate(const Options& options);

}  // namespace somite
