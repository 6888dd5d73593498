// The operations that search many rows. Training and queries call them through this interface.
#pragma once

#include <memory>

#include "model/sums.hpp"
#include "search/index.hpp"

namespace somite::detail {

/// Searches one codebook, and owns its index or device memory.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  /// Writes the `out.k` nearest units of each row.
  virtual void search_all(const Selection& rows, const Matches& out, Executor& executor) const = 0;
  /// Adds each row to its winner's sum. `sums` may be empty. The result is bit-identical for any
  /// thread count.
  virtual void accumulate_rows(const Selection& rows, Sums& sums, Executor& executor) const = 0;
};

/// Returns the back end that runs on the CPU. `epoch` describes the batch epoch that it is for.
std::unique_ptr<Backend> create_cpu_backend(const Model& model, const Options& options,
                                            Executor& executor, EpochSearchState* epoch = nullptr);

}  // namespace somite::detail
