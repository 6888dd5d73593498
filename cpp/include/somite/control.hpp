// Per-call settings: threads, progress and cancellation.
#pragma once

#include <cstdint>
#include <functional>
#include <somite/export.hpp>
#include <stdexcept>

namespace somite {

class SOM;

/// Thrown when `Control::progress` returns true. The map is unchanged.
class SOMITE_API Cancelled : public std::runtime_error {
 public:
  Cancelled() : std::runtime_error("the call was cancelled") {}
};

/// Per-call settings of a query or a training step.
struct Control {
  /// The thread count. 0 uses `Options::n_threads`.
  int n_threads = 0;
  /// Receives the completed fraction of the work, on the calling thread, about every 50 ms. Return
  /// true to cancel. An exception also ends the call, and propagates to the caller.
  std::function<bool(double fraction)> progress{};
};

/// Per-call settings of `SOM::fit`.
struct FitControl {
  /// The thread count. 0 uses `Options::n_threads`.
  int n_threads = 0;
  /// See `Control::progress`.
  std::function<bool(double fraction)> progress{};
  /// Receives a snapshot of the map and the number of completed epochs, or of steps if
  /// `callback_every` is set. Return true to stop training at that snapshot.
  std::function<bool(const SOM& som, std::int64_t t)> callback{};
  /// Online steps between callbacks. 0 calls after each epoch.
  std::int64_t callback_every = 0;
  /// Resumes this map's unfinished fit. On the same rows, the result is bit-identical to that of an
  /// uninterrupted fit.
  bool resume = false;
};

}  // namespace somite
