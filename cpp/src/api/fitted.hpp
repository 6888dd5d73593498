// The state of a fitted `SOM`. It is immutable, except for the filters that its index builds
// lazily.
#pragma once

#include <somite/som.hpp>

#include "backend/cuda/dispatch.hpp"
#include "search/searcher_pool.hpp"

namespace somite::detail {

/// Shared by maps that have the same codebook.
struct SearchState {
  SearchState(const Model& model, Metric metric, Executor& executor)
      : backend(model, metric, executor) {}

  /// Builds the filters and the pool now, so that `winner` allocates nothing. A very large map
  /// defers them to its first query, since it may be used only for sparse rows, which need neither.
  void build_filters(Executor& executor) const {
    const SearchIndex& index = backend.index();
    if (index.units().count() * index.units().columns() > (Index{1} << 23U)) return;
    index.build_filters(executor);
    get_pool();
  }
  const SearcherPool& get_pool() const {
    return pool.get([&] { return std::make_unique<SearcherPool>(backend.index()); });
  }

  CpuBackend backend;
  Lazy<SearcherPool> pool;
  std::uint64_t codebook_id = create_codebook_id();
};

struct Fitted {
  Fitted(Model trained, Metric metric, Executor& executor)
      : model(std::move(trained)),
        search_state(std::make_shared<const SearchState>(model, metric, executor)) {}
  Fitted(Model trained, std::shared_ptr<const SearchState> shared)
      : model(std::move(trained)), search_state(std::move(shared)) {}

  [[nodiscard]] const SearchIndex& index() const { return search_state->backend.index(); }
  [[nodiscard]] const PreparedCodebook& codebook() const { return index().units(); }
  [[nodiscard]] DispatchingBackend get_backend(const Options& options) const {
    return {options, search_state->backend, get_rows_view(*model.codebook, model.columns),
            search_state->codebook_id};
  }

  Model model;
  std::shared_ptr<const SearchState> search_state;
};

/// Creates the executor for one call. The caller's own metric must not run in a parallel region.
template <class AnyControl>
Executor create_executor(const Options& options, const AnyControl& control) {
  if (options.metric_function) return Executor(1, &control.progress);
  return Executor(control.n_threads != 0 ? control.n_threads : options.n_threads,
                  &control.progress);
}

}  // namespace somite::detail
