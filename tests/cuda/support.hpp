#pragma once

#include <doctest/doctest.h>

#include <cstring>

#include "device/devices.hpp"
#include "reference.hpp"

namespace support {

using samples::Index;
using samples::Table;

/// A copy of dense rows in the memory of device 0.
struct DeviceRows {
  explicit DeviceRows(const somite::Rows& rows) : view(rows) {
    // The bytes travel as one column of float32 values.
    const auto* const bytes = static_cast<const char*>(rows.data);
    memory = somite::detail::cuda::EngineLease(0)->upload_rows(
        {.view = {.columns = 1},
         .row_count = rows.rows * rows.row_stride / 4,
         .read_rows = [&](Index first, Index count, void* out) {
           std::memcpy(out, bytes + (4 * first), 4 * count);
         }});
    REQUIRE(memory != nullptr);
    view.data = memory.get();
    view.device = 0;
  }

  somite::Rows view;
  std::shared_ptr<const void> memory;
};

inline somite::SOM copy_with_device(somite::SOM som, const char* device) {
  som.set_device(device);
  return som;
}

/// Returns the message of the `Error` that `call` throws, or "".
template <class Error>
std::string capture_message(const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

}  // namespace support
