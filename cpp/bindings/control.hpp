// Calls the core without the GIL, and checks for signals so that Ctrl-C interrupts it.
#pragma once

#include "parameters.hpp"

namespace somite::python {

/// Runs Python's signal handlers, and throws what they raise. Needs the GIL.
inline void check_signals() {
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

/// Returns a control that checks for Ctrl-C.
inline Control make_control(const SOM& som, py::handle n_threads) {
  return {.n_threads = resolve_thread_count(n_threads, som), .progress = [](double) {
            const py::gil_scoped_acquire gil;
            check_signals();
            return false;
          }};
}

/// Calls `function(control)` with the GIL released.
template <class Function>
auto run_without_gil(const SOM& som, py::handle n_threads, const Function& function) {
  const Control control = make_control(som, n_threads);
  const py::gil_scoped_release gil_release;
  return function(control);
}

/// Like `run_without_gil`, but a search of a few microseconds keeps the GIL, because reacquiring it
/// from a busy thread takes milliseconds.
template <class Function>
auto run_search(const SOM& som, const Rows& rows, py::handle n_threads, const Function& function) {
  constexpr double max_cost_with_gil = 1 << 17;
  if (static_cast<double>(rows.rows) * som.grid().units() * som.columns() > max_cost_with_gil) {
    return run_without_gil(som, n_threads, function);
  }
  return function(Control{.n_threads = resolve_thread_count(n_threads, som)});
}

}  // namespace somite::python
