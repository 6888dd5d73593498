#include "device_array.hpp"

#include <string>
#include <string_view>

#include "arrays.hpp"

namespace somite::python {
namespace {

using namespace py::literals;

// The C ABI of DLPack 1.x, with nested structures flattened.
struct Tensor {
  void* data;
  std::int32_t device_type, device_id, ndim;
  std::uint8_t type_code, bits;
  std::uint16_t lanes;
  std::int64_t *shape, *strides;
  std::uint64_t byte_offset;
};
struct LegacyManagedTensor {
  Tensor tensor;
  void* context;
  void (*deleter)(LegacyManagedTensor*);
};
struct ManagedTensor {
  std::uint32_t major_version, minor_version;
  void* context;
  void (*deleter)(ManagedTensor*);
  std::uint64_t flags;
  Tensor tensor;
};
constexpr std::int32_t cuda_type = 2;
constexpr std::int32_t cuda_managed_type = 13;
/// The engine's streams wait for this one.
constexpr int legacy_default_stream = 1;

/// A consumer renames the capsule, and must then call the deleter itself.
template <class Managed>
const Managed& consume_capsule(py::capsule& capsule, const char* used_name, py::object& owner) {
  auto* const managed = capsule.get_pointer<Managed>();
  owner = py::capsule(managed, [](void* pointer) {
    auto* const released = static_cast<Managed*>(pointer);
    if (released->deleter != nullptr) released->deleter(released);
  });
  capsule.set_name(used_name);
  return *managed;
}

const Tensor& import_tensor(py::handle source, py::object& owner) {
  const py::object export_tensor = source.attr("__dlpack__");
  py::capsule capsule;
  try {
    capsule =
        export_tensor("stream"_a = legacy_default_stream, "max_version"_a = py::make_tuple(1, 0));
  } catch (const py::error_already_set& error) {
    if (!error.matches(PyExc_TypeError)) throw;
    capsule = export_tensor("stream"_a = legacy_default_stream);  // A producer before DLPack 1.0.
  }
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor") != 0)
    return consume_capsule<LegacyManagedTensor>(capsule, "used_dltensor", owner).tensor;
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned") == 0)
    throw py::buffer_error("X.__dlpack__() returned a capsule that is not an unused tensor");
  const auto& managed = consume_capsule<ManagedTensor>(capsule, "used_dltensor_versioned", owner);
  if (managed.major_version != 1)
    throw py::buffer_error("X has DLPack version " + std::to_string(managed.major_version) +
                           ", expected 1");
  return managed.tensor;
}

/// Throws unless NumPy has the tensor's type.
py::dtype get_numpy_type(const Tensor& tensor) {
  const std::string_view kinds = "iuf   b";  // By type code.
  const char kind = tensor.type_code < kinds.size() ? kinds[tensor.type_code] : ' ';
  if (kind == ' ' || tensor.lanes != 1 || tensor.bits < 8 || tensor.bits > 64) {
    throw py::type_error(
        "a CUDA array must contain integers, float16, float32 or float64, but X has DLPack type "
        "code " +
        std::to_string(tensor.type_code) + "; convert bfloat16 to float32");
  }
  return py::dtype(kind + std::to_string(tensor.bits / 8));
}

DeviceArray import_array(py::handle source) {
  DeviceArray array;
  const Tensor& tensor = import_tensor(source, array.owner);
  if (tensor.device_type != cuda_type && tensor.device_type != cuda_managed_type)
    throw py::buffer_error("X is not in the memory of a CUDA device");
  if (tensor.ndim != 2) {
    throw py::value_error("X must be 2-D, rows by columns, but this CUDA array is " +
                          std::to_string(tensor.ndim) + "-D");
  }
  const py::dtype dtype = get_numpy_type(tensor);
  const std::int64_t size = dtype.itemsize();
  // Before DLPack 1.2, null strides mean row-major order.
  array.rows = {
      .data = static_cast<const char*>(tensor.data) + tensor.byte_offset,
      .dtype = *get_element_type(dtype),
      .rows = tensor.shape[0],
      .columns = tensor.shape[1],
      .row_stride = size * (tensor.strides != nullptr ? tensor.strides[0] : tensor.shape[1]),
      .column_stride = size * (tensor.strides != nullptr ? tensor.strides[1] : 1),
      .device = tensor.device_id};
  return array;
}

}  // namespace

void bind_device_array(py::module_& module) {
  py::class_<DeviceArray>(module, "DeviceArray")
      .def(py::init(&import_array), "source"_a)
      .def_property_readonly("shape", [](const DeviceArray& array) {
        return py::make_tuple(array.rows.rows, array.rows.columns);
      });
}

}  // namespace somite::python
