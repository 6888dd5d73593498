// The back end that runs on the executor's threads.
#pragma once

#include "backend/backend.hpp"
#include "backend/cpu/accumulate.hpp"
#include "backend/cpu/block_search.hpp"

namespace somite::detail {

class CpuBackend final : public Backend {
 public:
  CpuBackend(const Model& model, Metric metric, Executor& executor,
             EpochSearchState* epoch = nullptr)
      : index_(model, metric, executor, epoch) {}

  void search_all(const Selection& rows, const Matches& out, Executor& executor) const override {
    search_blocks(index_, rows, out, executor);
  }
  void accumulate_rows(const Selection& rows, Sums& sums, Executor& executor) const override {
    accumulate_blocks(index_, rows, sums, executor);
  }

  [[nodiscard]] const SearchIndex& index() const { return index_; }

 private:
  SearchIndex index_;
};

}  // namespace somite::detail
