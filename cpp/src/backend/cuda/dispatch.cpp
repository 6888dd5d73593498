#include "backend/cuda/dispatch.hpp"

#include <atomic>
#include <cmath>

namespace somite::detail {
namespace {

/// Each row equals one unit: a large value and many small ones, whose products a tensor core
/// truncates. A second unit has the large value alone, and wins if they lose more than the error
/// bound assumes. The other units are zero, which keeps all values exact in float16.
bool passes_self_check(CudaBackend& device, Index columns, Executor& executor) {
  constexpr Index row_count = 6;
  constexpr Index unit_count = 128;
  std::vector<float> rows(row_count * columns);
  std::vector<float> units(unit_count * columns);
  for (Index i = 0; i < row_count; ++i) {
    float* const row = &rows[i * columns];
    row[i] = units[(((2 * i) + 1) * columns) + i] = 2048;
    std::fill(row + 8, row + columns, std::ldexp(45.0F / 64, static_cast<int>(i)));
    std::copy_n(row, columns, &units[((2 * i) + 2) * columns]);
  }
  const Model model{.grid = Grid({1, unit_count}),
                    .columns = columns,
                    .codebook = std::make_shared<const Codebook>(std::move(units)),
                    .scale = std::vector<double>(columns, 1)};
  const CpuBackend cpu(model, Metric::euclidean, executor);
  device.set_codebook(get_rows_view(*model.codebook, columns), cpu.index().units().space());
  const auto find_winners = [&](const Backend& backend) {
    std::vector<std::int64_t> winners(row_count);
    backend.search_all(Selection(Rows::dense(rows.data(), row_count, columns)), {1, winners.data()},
                       executor);
    return winners;
  };
  return find_winners(device) == find_winners(cpu);
}

void check_device_once(int ordinal) {
  static std::atomic<std::uint64_t> checked_ordinals = 0;
  const std::uint64_t bit = ordinal < 64 ? std::uint64_t{1} << ordinal : 0;
  if ((checked_ordinals & bit) != 0) return;
  Executor serial_executor;
  CudaBackend device(ordinal, serial_executor);
  for (const Index columns : {64, 128}) {  // One width for each filter kernel.
    if (!passes_self_check(device, columns, serial_executor)) {
      throw std::runtime_error("CUDA device " + std::to_string(ordinal) +
                               " failed the self-check: its winners differ from the CPU's");
    }
  }
  checked_ordinals |= bit;
}

}  // namespace

void run_on_device(const Options& options, int row_device, Executor& executor,
                   const std::function<void(CudaBackend*)>& body) {
  try {
    if (const int ordinal = cuda::resolve_device(options.device, row_device); ordinal >= 0) {
      if (!options.layers.empty()) throw UnsupportedOnDevice("layers");
      if (get_metric_traits(options.metric).reduction != Reduction::squared_l2)
        throw UnsupportedOnDevice("metric '" + std::string(name(options.metric)) + "'");
      check_device_once(ordinal);
      CudaBackend device(ordinal, executor);
      return body(&device);
    }
  } catch (const UnsupportedOnDevice&) {
    if (!options.device.empty()) throw;
  }
  body(nullptr);
}

void require_cpu(const Options& options, const char* feature) {
  if (cuda::resolve_device(options.device, -1) >= 0) throw UnsupportedOnDevice(feature);
}

std::uint64_t create_codebook_id() {
  static std::atomic<std::uint64_t> last_id = 0;
  return ++last_id;
}

void DispatchingBackend::search_all(const Selection& rows, const Matches& out,
                                    Executor& executor) const {
  run_on_device(options_, rows.rows->device, executor, [&](CudaBackend* device) {
    if (device == nullptr) return cpu_.search_all(rows, out, executor);
    device->set_codebook(codebook_, cpu_.index().units().space(), codebook_id_);
    device->search_all(rows, out, executor);
  });
}

void DispatchingBackend::accumulate_rows(const Selection& rows, Sums& sums,
                                         Executor& executor) const {
  run_on_device(options_, rows.rows->device, executor, [&](CudaBackend* device) {
    if (device == nullptr) return cpu_.accumulate_rows(rows, sums, executor);
    device->set_codebook(codebook_, cpu_.index().units().space(), codebook_id_);
    device->set_origin(choose_origin(cpu_.index().units()));
    Sums part;
    device->accumulate_rows(rows, part, executor);
    device->download_sums(part);
    sums.merge(part);
  });
}

}  // namespace somite::detail
