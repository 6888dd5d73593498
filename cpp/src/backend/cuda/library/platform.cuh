// The operations that differ between nvcc and the tests' host emulation, and resource wrappers.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>

#include "device/engine.hpp"

#ifdef __CUDACC__
#include <cuda.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cub/device/device_radix_sort.cuh>
#else
#include "emulation.hpp"
#endif

namespace somite::detail::cuda {

// All work goes to `cudaStreamPerThread`, which waits for earlier work in the legacy default
// stream. That is the stream that the bindings pass to a DLPack producer.

inline void check_status(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Clears an error that is not sticky, such as a failed allocation.
  throw std::runtime_error(std::string("the CUDA device failed: ") + cudaGetErrorString(status));
}

#ifdef __CUDACC__

/// The limit of each scratch array of a block, and the size of one host transfer.
constexpr Index max_block_bytes = 256 << 20, max_transfer_bytes = 8 << 20;

/// sums[16x8] += rows[16x16] * units[16x8], with float16 operands and float32 accumulators.
__device__ inline void multiply_fragments(float (&sums)[4], uint4 rows, uint2 units) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
      "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(rows.x), "r"(rows.y), "r"(rows.z), "r"(rows.w), "r"(units.x), "r"(units.y));
}

__device__ inline void copy_async(uint4* shared_target, const uint4* source) {
  const auto address = static_cast<unsigned>(__cvta_generic_to_shared(shared_target));
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(address), "l"(source) : "memory");
}

__device__ inline void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

template <int pending_groups>
__device__ void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(pending_groups) : "memory");
}

__device__ inline uint4* get_shared_memory() {
  extern __shared__ uint4 shared_memory[];
  return shared_memory;
}

__device__ inline unsigned pack_halves(float low, float high) {
  const __half2 pair = __floats2half2_rn(low, high);
  return reinterpret_cast<const unsigned&>(pair);
}

__device__ inline float2 unpack_halves(unsigned bits) {
  return __half22float2(reinterpret_cast<const __half2&>(bits));
}

// The PTX specification limits the relative error to 2^-23.
__device__ inline float approximate_sqrt(float value) {
  asm("sqrt.approx.ftz.f32 %0, %0;" : "+f"(value));
  return value;
}

template <class... Parameters, class... Arguments>
void launch_kernel(void (*kernel)(Parameters...), Index block_count, int thread_count,
                   int shared_bytes, Arguments... arguments) {
  kernel<<<static_cast<unsigned>(block_count), thread_count, shared_bytes, cudaStreamPerThread>>>(
      arguments...);
  check_status(cudaGetLastError());
}

/// A stable sort. With a null `scratch`, it only sets `scratch_bytes`.
inline cudaError_t sort_pairs(void* scratch, size_t& scratch_bytes, const int* keys,
                              int* sorted_keys, const int* values, int* sorted_values, int count,
                              int key_bits) {
  return cub::DeviceRadixSort::SortPairs(scratch, scratch_bytes, keys, sorted_keys, values,
                                         sorted_values, count, 0, key_bits, cudaStreamPerThread);
}

template <class Function>
Function* find_driver_function(const char* name) {
  void* address = nullptr;
  check_status(cudaGetDriverEntryPointByVersion(name, &address, 12000, cudaEnableDefault));
  return reinterpret_cast<Function*>(address);
}

/// Selects a device, and then restores the thread's context. Restoring the device instead would
/// create a context on device 0 in a process that never uses it.
class DeviceScope {
 public:
  explicit DeviceScope(int ordinal) {
    static const auto get_context = find_driver_function<CUresult(CUcontext*)>("cuCtxGetCurrent");
    static const auto set_context = find_driver_function<CUresult(CUcontext)>("cuCtxSetCurrent");
    get_context(&previous_);
    set_context_ = set_context;
    status = cudaSetDevice(ordinal);
  }
  DeviceScope(const DeviceScope&) = delete;
  ~DeviceScope() { set_context_(previous_); }

  cudaError_t status;

 private:
  CUcontext previous_ = nullptr;
  CUresult (*set_context_)(CUcontext);
};

#endif

constexpr unsigned all_lanes = 0xffffffff;
constexpr int block_threads = 256;

__device__ inline Index get_thread_index() {
  return static_cast<Index>(blockIdx.x) * blockDim.x + threadIdx.x;
}

/// Launches at least `thread_count` threads, in whole blocks.
template <class Kernel, class... Arguments>
void launch_threads(Kernel kernel, Index thread_count, Arguments... arguments) {
  launch_kernel(kernel, ceil_div(thread_count, block_threads), block_threads, 0, arguments...);
}

template <class T>
T* fill_zeros(T* values, Index count) {
  check_status(cudaMemsetAsync(values, 0, count * sizeof(T), cudaStreamPerThread));
  return values;
}

/// Device memory, or pinned host memory.
template <class T, bool is_pinned = false>
class Array {
 public:
  Array() = default;
  Array(const Array&) = delete;
  Array& operator=(const Array&) = delete;
  ~Array() { release(); }

  /// Growth discards the contents. It takes milliseconds, so small sizes are rounded up.
  T* reserve(Index count) {
    size_t bytes = count * sizeof(T);
    if (bytes <= capacity_) return data();
    release();
    if (bytes < max_block_bytes / 8) bytes = std::bit_ceil(bytes);
    const cudaError_t status =
        is_pinned ? cudaMallocHost(&data_, bytes) : cudaMalloc(&data_, bytes);
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();
      throw std::runtime_error("the CUDA device is out of memory: an allocation of " +
                               std::to_string(bytes) + " bytes failed");
    }
    check_status(status);
    capacity_ = bytes;
    return data();
  }
  T* data() const { return static_cast<T*>(data_); }

 private:
  void release() {
    if (data_ != nullptr) is_pinned ? cudaFreeHost(data_) : cudaFree(data_);
    data_ = nullptr;
    capacity_ = 0;
  }

  void* data_ = nullptr;
  size_t capacity_ = 0;
};

}  // namespace somite::detail::cuda
