// A CUDA array of another library, imported through DLPack.
#pragma once

#include "bindings.hpp"

namespace somite::python {

/// Make, copy and destroy it with the GIL held.
struct DeviceArray {
  Rows rows;
  py::object owner;  ///< Calls the producer's deleter when the last copy is destroyed.
};

void bind_device_array(py::module_& module);

}  // namespace somite::python
