// Loads the CUDA library at first use, and lends its engines to calls.
#pragma once

#include <exception>
#include <string_view>

#include "device/engine.hpp"

namespace somite::detail::cuda {

/// Returns "not built", "no driver", "no device" or the first device's name.
std::string get_status();

/// Returns the ordinal of the device that `Options::device` selects for rows on `row_device`, or -1
/// for the CPU. Throws std::invalid_argument for an invalid name.
int resolve_device(std::string_view name, int row_device);

/// Exclusive use of an engine. Engines keep their scratch memory between leases. A lease that ends
/// by an exception destroys its engine, which frees that memory and leaves no partial state.
class EngineLease {
 public:
  /// Throws std::runtime_error, naming the cause, if the device cannot be used.
  explicit EngineLease(int ordinal);
  EngineLease(const EngineLease&) = delete;
  EngineLease& operator=(const EngineLease&) = delete;
  ~EngineLease();

  Engine* operator->() const { return state_.engine.get(); }
  /// Identifies the codebook in the engine, so that repeated queries upload it once. 0: none.
  std::uint64_t& get_codebook_id() { return state_.codebook_id; }

  struct State {
    int ordinal = 0;
    std::unique_ptr<Engine> engine{};
    std::uint64_t codebook_id = 0;
  };

 private:
  State state_;
  int exception_count_ = std::uncaught_exceptions();
};

/// Converts rows in device memory to dense rows in host memory. Any thread may call it.
void download_rows(const RowBlock& block, void* out);

}  // namespace somite::detail::cuda
