// The public kinds of data, as a `Source`.
#pragma once

#include <somite/som.hpp>

#include "train/source.hpp"

namespace somite::detail {

/// Makes a usable map of a model, for the processes that own remote rows.
using CreateMap = std::function<SOM(const Model& model)>;

// Each of these makes the first pass over the data, which must outlive the result.

inline Source create_source(const Rows& rows, const Options& options, Executor& executor,
                            const CreateMap& /*create_map*/) {
  return {Selection(rows), options, executor};
}

inline Source create_source(const Chunks& chunks, const Options& options, Executor& executor,
                            const CreateMap& /*create_map*/) {
  // The visitor of `Chunks` returns nothing, so only an exception can end a pass early.
  ChunkSource stoppable = [&chunks](const auto& visit) {
    struct StopIteration {};
    try {
      chunks([&](const Rows& chunk) {
        if (!visit(chunk)) throw StopIteration{};
      });
    } catch (const StopIteration&) {  // NOLINT(bugprone-empty-catch)
    }
  };
  return {std::move(stoppable), options, executor};
}

inline Source create_source(const Cluster& cluster, const Options& options, Executor& executor,
                            const CreateMap& create_map) {
  const auto accumulate = [&cluster, create_map](const Model& model) {
    return cluster.accumulate(create_map(model));
  };
  return {RemoteSource{cluster.survey, accumulate}, options, executor};
}

}  // namespace somite::detail
