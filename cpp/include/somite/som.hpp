// The main class of the library.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <somite/clusters.hpp>
#include <somite/control.hpp>
#include <somite/grid.hpp>
#include <somite/options.hpp>
#include <somite/results.hpp>
#include <somite/rows.hpp>
#include <somite/sums.hpp>
#include <somite/survey.hpp>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace somite {

namespace detail {
struct Model;
struct ModelFile;
struct Fitted;
class Executor;
}  // namespace detail

/// The options with which the training data file was parsed, such as its missing-value codes.
using ReadOptions = std::map<std::string, std::string>;

/// Settings of `SOM::save` and `SOM::to_bytes`.
struct SaveOptions {
  /// Also stores the exact sums, from which single training rows can be recovered. `partial_fit` is
  /// then bit-identical after loading. An unfinished fit always stores them.
  bool training_state = false;
};

/// A self-organizing map.
///
/// Copies are cheap and independent: they share the trained state, which is immutable. Any number
/// of threads may call the const methods concurrently. An output span must have exactly the
/// documented size, and is filled in row-major order. Returned views and references are valid until
/// the object is next trained or destroyed.
///
/// Invalid values, oversized maps and damaged files throw std::invalid_argument. An I/O failure
/// throws std::filesystem::filesystem_error. A query on an unfitted map throws std::logic_error. A
/// call that throws leaves the map unchanged.
class SOMITE_API SOM {
 public:
  /// Creates an unfitted map, and validates `options`.
  explicit SOM(Options options = {});

  /// Creates a fitted map from `codebook`, with one row per unit. `options.shape` is required. The
  /// column multipliers are `scale` if given, else the square roots of `options.feature_weight`.
  static SOM from_codebook(const Rows& codebook, Options options,
                           std::span<const double> scale = {});

  /// Returns a 1-by-n map whose units are `vectors`, with this map's metric, scale and options.
  [[nodiscard]] SOM with_codebook(const Rows& vectors) const;

  // Training.
  /// Trains the map on rows in memory, replacing any earlier fit.
  SOM& fit(const Rows& rows, const FitControl& control = {});
  /// Trains the map on data that is read in chunks.
  SOM& fit(const Chunks& chunks, const FitControl& control = {});
  /// Trains the map on data that is distributed over other processes.
  SOM& fit(const Cluster& cluster, const FitControl& control = {});
  /// Updates a fitted map with `rows`, at its final radius and learning rate, or calls `fit` on an
  /// unfitted map. In batch training, the weight of earlier rows halves every `half_life` rows.
  /// Empty input has no effect.
  SOM& partial_fit(const Rows& rows, std::optional<double> half_life = {},
                   const Control& control = {});

  // The two steps of a batch epoch, for custom training loops.
  /// Assigns each row to its winner and returns the per-unit sums.
  [[nodiscard]] Sums accumulate(const Rows& rows, const Control& control = {}) const;
  /// Replaces the codebook by the batch rule's result for `sums` at the radius `sigma`.
  SOM& update(const Sums& sums, double sigma, const Control& control = {});

  // Queries.
  /// Returns the unit nearest to `row`, and its distance. Starts no threads, and allocates nothing
  /// once the search filters are built. `fit`, `load` and `from_codebook` build them for a codebook
  /// of up to 2^23 values; otherwise the first call does.
  /// Tanimoto, DTW, a callable, and layers that are not Euclidean or complete allocate in each
  /// call.
  [[nodiscard]] Match winner(std::span<const float> row) const;
  /// The same for a float64 row.
  [[nodiscard]] Match winner(std::span<const double> row) const;
  /// Writes each row's winner, or -1 for a row without an observed value.
  void predict(const Rows& rows, std::span<std::int64_t> units, const Control& control = {}) const;
  /// Returns each row's winner, or -1 for a row without an observed value.
  [[nodiscard]] std::vector<std::int64_t> predict(const Rows& rows) const;
  /// Writes the grid coordinates `x` and `y` of each row's winner: rows by 2.
  void transform(const Rows& rows, std::span<double> positions, const Control& control = {}) const;
  /// Writes a continuous position near each row's winner, by EmbedSOM's projection: rows by 2.
  void embed(const Rows& rows, std::span<double> positions, const Control& control = {}) const;
  /// Writes each row's `k` nearest units and their distances, nearest first: rows by `k`.
  void nearest(const Rows& rows, std::int64_t k, std::span<double> distances,
               std::span<std::int64_t> units, const Control& control = {}) const;
  /// Writes the distance from each row to each unit: rows by units.
  void distances(const Rows& rows, std::span<double> out, const Control& control = {}) const;
  /// Writes the codebook vector of each row's winner: rows by columns.
  void quantize(const Rows& rows, std::span<float> out, const Control& control = {}) const;
  /// The same with float64 output.
  void quantize(const Rows& rows, std::span<double> out, const Control& control = {}) const;
  /// Writes the rows with each NaN replaced by the winner's value: rows by columns.
  void impute(const Rows& rows, std::span<float> out, const Control& control = {}) const;
  /// The same with float64 output.
  void impute(const Rows& rows, std::span<double> out, const Control& control = {}) const;

  // Outliers. The threshold is saved with the map. `partial_fit` keeps it, and `fit` clears it.
  /// Returns the stored distance above which a row is an outlier, if there is one. Python's
  /// `fit_outlier_threshold` and `somite train --contamination` calibrate it.
  [[nodiscard]] std::optional<double> outlier_threshold() const;
  /// Returns the thresholds that replace it for the rows of each unit. Usually there are none.
  [[nodiscard]] const std::vector<double>& unit_outlier_thresholds() const;
  /// Stores `threshold`, a distance in the map's metric and scale, and optionally one per unit.
  SOM& set_outlier_threshold(double threshold, std::vector<double> unit_thresholds = {});
  /// Writes, for each row, whether its distance to its winner exceeds the threshold. A row with no
  /// observed value is not an outlier. Throws std::logic_error if there is no threshold.
  void predict_outlier(const Rows& rows, std::span<bool> flags, const Control& control = {}) const;

  // Measures.
  /// Returns the mean distance from a row to its winner, weighted by `Rows::weights`.
  [[nodiscard]] double quantization_error(const Rows& rows, const Control& control = {}) const;
  /// Returns the weighted fraction of rows whose two nearest units are not adjacent.
  [[nodiscard]] double topographic_error(const Rows& rows, const Control& control = {}) const;
  /// Returns `quantization_error` as a tally, which can be added over chunks.
  [[nodiscard]] Tally quantization_tally(const Rows& rows, const Control& control = {}) const;
  /// Returns `topographic_error` as a tally, which can be added over chunks.
  [[nodiscard]] Tally topographic_tally(const Rows& rows, const Control& control = {}) const;
  /// Returns the unweighted quantization and topographic tallies from the output of `nearest`. `k`
  /// must be at least 2, unless the map has only one unit.
  [[nodiscard]] std::pair<Tally, Tally> tally_matches(std::span<const double> distances,
                                                      std::span<const std::int64_t> units,
                                                      std::int64_t k) const;
  /// Returns the number of rows that each unit wins.
  [[nodiscard]] std::vector<std::int64_t> hits(const Rows& rows, const Control& control = {}) const;
  /// Returns each unit's mean distance to its adjacent units.
  [[nodiscard]] std::vector<double> umatrix() const;
  /// Returns the distance between two units' codebook vectors, under the map's metric and scale.
  [[nodiscard]] double unit_distance(std::int64_t a, std::int64_t b) const;
  /// Returns the codebook's minimum spanning tree in the map's metric: `units - 1` edges by 2. An
  /// edge joins unit 0, or a unit of an earlier edge, to a new unit.
  [[nodiscard]] std::vector<std::int64_t> spanning_tree(const Control& control = {}) const;
  /// Returns the neighborhood function's value at `grid_distance`, for the radius `sigma`.
  [[nodiscard]] double influence(double grid_distance, double sigma) const;

  // Clusters of units. They are saved with the map; `partial_fit` keeps them and `fit` clears them.
  /// Clusters the units by the rows that they win, and stores the result. Cluster 0 has the largest
  /// weight of rows, and every cluster has some.
  SOM& fit_clusters(const Rows& rows, const ClusterOptions& cluster_options = {},
                    const Control& control = {});
  SOM& fit_clusters(const Chunks& chunks, const ClusterOptions& cluster_options = {},
                    const Control& control = {});
  SOM& fit_clusters(const Cluster& remote_rows, const ClusterOptions& cluster_options = {},
                    const Control& control = {});
  /// Stores clusters from another source: one index per unit, consecutive from 0.
  SOM& set_clusters(std::vector<std::int64_t> unit_clusters, std::vector<std::string> names = {});
  /// Returns whether clusters are stored. If not, the next five methods throw std::logic_error.
  [[nodiscard]] bool has_clusters() const;
  /// Returns each unit's cluster. The view is valid until the clusters or their names change.
  [[nodiscard]] std::span<const std::int64_t> unit_clusters() const;
  /// Returns one name per cluster. The reference is valid as long as that view.
  [[nodiscard]] const std::vector<std::string>& cluster_names() const;
  /// Renames the clusters. `names` must have one entry per cluster.
  SOM& set_cluster_names(std::vector<std::string> names);
  /// Writes the cluster of each row's winner, or -1 for a row with no observed value.
  void predict_cluster(const Rows& rows, std::span<std::int64_t> clusters,
                       const Control& control = {}) const;
  [[nodiscard]] std::vector<std::int64_t> predict_cluster(const Rows& rows) const;
  /// Returns the stored clusters if `n_clusters` is empty or their count. Otherwise it applies
  /// Ward's method to the map alone, and stores nothing.
  [[nodiscard]] std::vector<std::int64_t> cluster(std::optional<std::int64_t> n_clusters = {},
                                                  const Control& control = {}) const;
  /// Returns the nested cuts of Ward's method on the map alone, finest first.
  [[nodiscard]] std::vector<WardCut> ward_cuts(const Control& control = {}) const;

  // State.
  /// Returns the options with which the map was created.
  [[nodiscard]] const Options& options() const { return *options_; }
  /// Sets `Options::device` for later calls.
  SOM& set_device(std::string device);
  /// Returns whether the map has a codebook.
  [[nodiscard]] bool fitted() const { return fitted_ != nullptr; }
  /// Returns the grid.
  [[nodiscard]] const Grid& grid() const;
  /// Returns the column count of the training data.
  [[nodiscard]] std::int64_t columns() const;
  /// Returns a dense view, units by columns: float32 if that represents the training data exactly,
  /// else float64.
  [[nodiscard]] Rows codebook() const;
  /// Returns a float64 copy of the codebook.
  [[nodiscard]] std::vector<double> codebook_values() const;
  /// Returns the codebook in the data's units. Under cosine and correlation, whose units are
  /// normalized, it has the training rows' mean norm and offset. Otherwise it equals
  /// `codebook_values()`.
  [[nodiscard]] std::vector<double> denormalized_codebook() const;
  /// Returns the first two principal axes of `codebook * scale`: 2 by columns, of norm 1 or, if the
  /// codebook has no such axis, 0.
  [[nodiscard]] std::vector<double> principal_axes() const;
  /// Writes the rows as the metric compares them, rows by columns: normalized under cosine and
  /// correlation, and with 0 in columns that are NaN in the codebook.
  void normalize(const Rows& rows, std::span<double> out) const;
  /// Returns the multiplier that is applied to each column when distances are computed.
  [[nodiscard]] std::span<const double> scale() const;
  /// Returns `Options::layers` with the normalizers that the distance uses.
  [[nodiscard]] std::vector<Layer> layers() const;
  /// Returns the error and radius of each epoch.
  [[nodiscard]] std::span<const Epoch> history() const;
  /// Returns the radius of the last training step.
  [[nodiscard]] double final_sigma() const;
  /// Returns the last epoch's sums. Empty after online training or `from_codebook`, and after
  /// loading a file that was saved without `training_state`.
  [[nodiscard]] const Sums& sums() const;
  /// Returns each unit's batch-rule denominator, rounded as `save` stores it. Empty after online
  /// training or `from_codebook`.
  [[nodiscard]] std::vector<double> unit_weights() const;
  /// Returns this map as `Options::start`, so that a new fit continues from its codebook.
  [[nodiscard]] Start as_start() const;
  /// Returns the column names: empty, or one per source column. They are saved with the map and
  /// otherwise unused.
  [[nodiscard]] const std::vector<std::string>& feature_names() const { return *feature_names_; }
  /// Sets the column names. `fit` keeps them, so a map saved by a callback includes them.
  SOM& set_feature_names(std::vector<std::string> names);
  /// Returns the parsing options that are saved with the map, for programs that read data files.
  [[nodiscard]] const ReadOptions& read_options() const { return *read_options_; }
  /// Sets the parsing options.
  SOM& set_read_options(ReadOptions options);
  /// Returns a copy without the sums, start and checkpoint, which queries do not need.
  [[nodiscard]] SOM for_queries() const;

  // Serialization.
  /// Writes the model file. An existing file at `path` is replaced atomically.
  void save(const std::filesystem::path& path, const SaveOptions& save_options = {}) const;
  /// Reads a model file of this or an earlier format version. `metric_function` is required if
  /// the map has `Metric::callable`, and rejected otherwise.
  static SOM load(const std::filesystem::path& path,
                  std::shared_ptr<const MetricFunction> metric_function = {});
  /// Returns the contents of the model file.
  [[nodiscard]] std::vector<std::byte> to_bytes(const SaveOptions& save_options = {}) const;
  /// Reads a map from the contents of a model file.
  static SOM from_bytes(std::span<const std::byte> bytes,
                        std::shared_ptr<const MetricFunction> metric_function = {});

 private:
  /// Throws std::logic_error if the map is not fitted.
  [[nodiscard]] const detail::Model& model() const;
  /// Validates `content` and builds a map that is ready for queries.
  static SOM assemble(detail::ModelFile content);
  [[nodiscard]] const detail::Fitted& state() const;
  /// Returns a copy of this map with `model`.
  [[nodiscard]] SOM with_model(detail::Model model, detail::Executor& executor) const;
  template <class Data>
  SOM& train(const Data& data, const FitControl& control);
  template <class Data>
  SOM& fit_clusters_to(const Data& data, const ClusterOptions& cluster_options,
                       const Control& control);

  std::shared_ptr<const Options> options_;
  std::shared_ptr<const std::vector<std::string>> feature_names_;
  std::shared_ptr<const ReadOptions> read_options_;
  std::shared_ptr<const detail::Fitted> fitted_;
};

}  // namespace somite
