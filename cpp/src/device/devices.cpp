#include "device/devices.hpp"

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <filesystem>
#include <mutex>

#include "base/errors.hpp"
#include "base/system.hpp"

namespace somite::detail::cuda {
namespace {

/// SOMITE_CUDA_LIBRARY, else the file beside this code's binary, else the loader's search path.
std::filesystem::path find_library() {
  constexpr const char* file_name = "libsomite_cuda.so";
  if (const char* const path = std::getenv("SOMITE_CUDA_LIBRARY")) return path;
  const auto path = find_binary(file_name).replace_filename(file_name);
  std::error_code ignored;
  return std::filesystem::exists(path, ignored) ? path : file_name;
}

/// Does not start CUDA. On failure, returns null and sets `detail`.
const Library* load_library(std::string& detail) {
  void* const symbol = load_symbol(find_library(), "somite_get_cuda_library", detail);
  if (symbol != nullptr) {
    const Library* const library = reinterpret_cast<const Library* (*)()>(symbol)();
    if (std::string_view(library->version) == SOMITE_VERSION) return library;
    detail = std::string("the CUDA library is of somite ") + library->version;
  }
  detail = " (" + detail + ")";
  return nullptr;
}

struct Runtime {
  Runtime() {
    if (library != nullptr) device_names = library->list_devices(cause, detail);
  }

  std::string cause = "not built";  ///< Why there are no `device_names`.
  std::string detail;
  const Library* library = load_library(detail);
  std::vector<std::string> device_names;
  std::int64_t process_id = get_process_id();
  std::mutex mutex;
  std::vector<EngineLease::State> idle_engines;
};

/// Never destroyed: at exit, the CUDA runtime may be gone before the engines.
Runtime& get_runtime() {
  static Runtime& runtime = *new Runtime;
  return runtime;
}

void run_serially(Index count, Index, const std::function<void(Index, Index)>& body) {
  body(0, count);
}

}  // namespace

std::string get_status() {
  static const std::string status = [] {
    std::string detail;
    const Library* const library = load_library(detail);
    // Starting CUDA would make it unusable in a process that is forked later.
    if (std::string name = library != nullptr ? library->find_name_without_cuda() : "";
        !name.empty())
      return name;
    const Runtime& runtime = get_runtime();
    return runtime.device_names.empty() ? runtime.cause : runtime.device_names.front();
  }();
  return status;
}

int resolve_device(std::string_view name, int row_device) {
  if (name.empty()) return row_device;
  if (name == "cpu") return -1;
  if (name == "cuda") return std::max(row_device, 0);
  if (name.starts_with("cuda:")) {
    int ordinal = -1;
    const char* const end = name.data() + name.size();
    if (std::from_chars(name.data() + 5, end, ordinal).ptr == end && ordinal >= 0) return ordinal;
  }
  throw_invalid_argument("device must be 'cpu', 'cuda' or 'cuda:N', but is '", name, "'");
}

EngineLease::EngineLease(int ordinal) : state_{ordinal} {
  Runtime& runtime = get_runtime();
  const auto fail = [&](const std::string& cause) {
    throw std::runtime_error("cannot use device 'cuda:" + std::to_string(ordinal) + "': " + cause);
  };
  if (runtime.device_names.empty()) fail(runtime.cause + runtime.detail);
  if (ordinal >= std::ssize(runtime.device_names))
    fail("no device has that ordinal; the count is " + std::to_string(runtime.device_names.size()));
  if (get_process_id() != runtime.process_id)
    fail("this process was forked after CUDA started; use the 'spawn' or 'forkserver' method");
  {
    const std::scoped_lock lock(runtime.mutex);
    auto& idle = runtime.idle_engines;
    // The last one returned is the most likely to have the memory and the codebook.
    if (const auto found = std::ranges::find(idle.rbegin(), idle.rend(), ordinal, &State::ordinal);
        found != idle.rend()) {
      state_ = std::move(*found);
      idle.erase(std::next(found).base());
    }
  }
  if (!state_.engine) state_.engine = runtime.library->create_engine(ordinal);
  state_.engine->set_parallel_for(run_serially);
}

EngineLease::~EngineLease() {
  if (std::uncaught_exceptions() > exception_count_ || !state_.engine->synchronize()) return;
  Runtime& runtime = get_runtime();
  const std::scoped_lock lock(runtime.mutex);
  runtime.idle_engines.push_back(std::move(state_));
}

void download_rows(const RowBlock& block, void* out) {
  const EngineLease engine(block.view.device);
  const Index row_bytes = block.view.columns * (block.is_float64 ? 8 : 4);
  const Index block_size = engine->get_block_size(row_bytes, 1, 1);
  for (Index first = 0; first < block.row_count; first += block_size) {
    RowBlock slice = block;
    slice.first_row += first;
    slice.row_count = std::min(block_size, block.row_count - first);
    if (slice.row_indices != nullptr) slice.row_indices += first;
    engine->load_block(slice);
    engine->download_block(static_cast<char*>(out) + (first * row_bytes));
  }
}

}  // namespace somite::detail::cuda
