// Finds the devices and their names.
#pragma once

#include <dlfcn.h>

#include <cstdlib>

#include "platform.cuh"

namespace somite::detail::cuda {

inline std::vector<std::string> list_devices(std::string& cause, std::string& detail) {
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  const bool has_driver = status != cudaErrorInsufficientDriver && status != cudaErrorStubLibrary;
  cause = has_driver ? "no device" : "no driver";
  detail = std::string(" (") + cudaGetErrorString(status) + ")";
  // The core detects a fork only if somite itself started CUDA in the parent process.
  if (status == cudaErrorInitializationError)
    detail += "; in a process forked after CUDA started, use the 'spawn' or 'forkserver' method";
  cudaGetLastError();
  std::vector<std::string> names;
  for (int ordinal = 0; status == cudaSuccess && ordinal < count; ++ordinal) {
    cudaDeviceProp properties{};
    check_status(cudaGetDeviceProperties(&properties, ordinal));
    names.emplace_back(properties.name);
  }
  return names;
}

/// Asks the driver's management library, NVML. It ignores CUDA_VISIBLE_DEVICES and has its own
/// order of devices, so its answer is used only if all devices have one name.
inline std::string find_name_without_cuda() {
#ifdef __CUDACC__
  void* const library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  const auto call = [&]<class... Arguments>(const char* name, Arguments... arguments) {
    void* const function = library != nullptr ? dlsym(library, name) : nullptr;
    return function != nullptr &&
           reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
  };
  if (!call("nvmlInit_v2")) return "";
  unsigned count = 0;
  int version = 0;
  const char* const visible = std::getenv("CUDA_VISIBLE_DEVICES");
  bool is_known =
      call("nvmlDeviceGetCount_v2", &count) && call("nvmlSystemGetCudaDriverVersion", &version) &&
      version / 1000 >= CUDART_VERSION / 1000 &&
      (visible == nullptr ||
       (*visible >= '0' && *visible <= '9' && std::strtoul(visible, nullptr, 10) < count));
  std::string common_name;
  for (unsigned index = 0; is_known && index < count; ++index) {
    void* device = nullptr;
    char name[96] = {};
    is_known = call("nvmlDeviceGetHandleByIndex_v2", index, &device) &&
               call("nvmlDeviceGetName", device, &name[0], unsigned{sizeof(name)}) &&
               (index == 0 || common_name == name);
    common_name = name;
  }
  call("nvmlShutdown");
  if (is_known) return common_name;
#endif
  return "";
}

}  // namespace somite::detail::cuda
