#include "backend/backend.hpp"

#include "backend/cpu/cpu_backend.hpp"

namespace somite::detail {

std::unique_ptr<Backend> create_cpu_backend(const Model& model, const Options& options,
                                            Executor& executor, EpochSearchState* epoch) {
  return std::make_unique<CpuBackend>(model, options.metric, executor, epoch);
}

}  // namespace somite::detail
