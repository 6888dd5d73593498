// The first pass over chunked or distributed data, which collects statistics and a sample.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <somite/control.hpp>
#include <somite/options.hpp>
#include <somite/rows.hpp>
#include <somite/sums.hpp>
#include <vector>

namespace somite {

/// Weighted per-column statistics of the observed values.
struct SOMITE_API Moments {
  std::vector<double> weight{};   ///< The total weight of the observed values.
  std::vector<double> mean{};     ///< The weighted mean.
  std::vector<double> squares{};  ///< The weighted sum of squared deviations from the mean.
  std::vector<double> min{};      ///< The minimum.
  std::vector<double> max{};      ///< The maximum.
  std::int64_t rows = 0;          ///< The number of rows read.
  std::int64_t counted = 0;       ///< The rows with a positive weight and an observed value.
  double total_weight = 0;        ///< The total weight of the counted rows.

  /// Adds the statistics of other rows with the same columns.
  void merge(const Moments& other);
};

/// A bounded sample of the data, in the data's order. Each row draws the key `uniform / weight`,
/// and the pool contains exactly the rows whose key is below `threshold`, so pools can be merged.
struct Pool {
  std::int64_t capacity = 0;                                   ///< The target row count.
  double threshold = std::numeric_limits<double>::infinity();  ///< The bound on the keys.
  bool float64 = false;                        ///< The type of `values`; otherwise float32.
  bool sparse = false;                         ///< Whether the rows are in CSR format.
  std::vector<double> keys{};                  ///< One key per row.
  std::vector<double> weights{};               ///< One weight per row.
  std::vector<std::byte> values{};             ///< The rows' values, in row-major order.
  std::vector<std::int64_t> row_starts{};      ///< If sparse.
  std::vector<std::int64_t> column_indices{};  ///< If sparse.
};

/// The result of the first pass over the data: column statistics and a row sample.
struct SOMITE_API Survey {
  Moments moments{};
  Pool pool{};

  /// Appends the survey of the next rows. Either may be empty; otherwise their column counts must
  /// be equal.
  void merge(const Survey& other);
};

/// Identifies the partition that `survey` reads.
struct SurveyPlan {
  std::uint64_t seed = 0;  ///< The seed that `Cluster::survey` received.
  /// The number of partitions. Each one keeps a proportional fraction of the pool.
  std::int64_t parts = 1;
  /// The partition's index. It distinguishes partitions whose `Rows::first_row` is unknown.
  std::int64_t part = 0;
};

/// Surveys one partition of the data, for the first pass of `SOM::fit(Cluster)`.
SOMITE_API Survey survey(const Rows& rows, const Options& options, const SurveyPlan& plan,
                         const Control& control = {});

/// Data that is distributed over other processes. `SOM::fit` accesses it through two callbacks.
struct Cluster {
  /// Runs `somite::survey(rows, options, plan)` on every partition and merges the results in order.
  std::function<Survey(std::uint64_t seed)> survey{};
  /// Runs `som.accumulate(rows)` on every partition and merges the results.
  std::function<Sums(const SOM& som)> accumulate{};
};

}  // namespace somite
