// Runs the CUDA sources on one host thread, for tests on machines without a GPU.
//
// Each CUDA thread is a fiber, and blocks run one after another. The emulation is pessimistic:
// - a warp runs as far ahead of the others as __syncthreads allows, in alternating order;
// - an asynchronous copy poisons its target at once, and completes only when it is waited for;
// - allocations and shared memory start as NaN;
// - the MMA truncates as much as bounds.cuh assumes;
// - the stream's operations run only when the host waits for them.
// Races between blocks are not detected. Device memory is host memory, so a host array can stand
// for a device array. SOMITE_EMULATED_FAULT injects a fault: "memory", "lost", "rounding" or
// "initialization".
#pragma once

#include <ucontext.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <csetjmp>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <functional>
#include <mutex>
#include <numeric>
#include <stdexcept>
#include <string_view>
#include <vector>

#define __global__
#define __device__
#define __host__
#define __launch_bounds__(...)

// clang-format off
struct alignas(8) uint2 { unsigned x, y; };
struct alignas(16) uint4 { unsigned x, y, z, w; };
struct alignas(8) float2 { float x, y; };
struct alignas(16) float4 { float x, y, z, w; };
inline struct { unsigned x; } threadIdx, blockIdx, blockDim, gridDim;
// clang-format on

namespace emulation {

struct Barrier {
  unsigned arrival_count = 0, generation = 0;
  // One value per lane, double-buffered by generation so that an exchange needs a single barrier.
  std::array<std::array<unsigned, 6>, 32> values[2];
};

struct Fiber {
  std::jmp_buf context;
  std::vector<char> stack = std::vector<char>(64 << 10);
  bool is_finished;
  const Barrier* barrier = nullptr;  // Non-null while the fiber waits for `generation` to end.
  unsigned generation;
  std::deque<std::vector<std::pair<uint4*, const uint4*>>> copy_groups;  // The last is uncommitted.
};

/// One queue stands for every thread's stream.
struct Stream {
  std::mutex mutex;
  std::deque<std::function<void()>> operations;
  size_t enqueued_count = 0;

  void enqueue(std::function<void()> operation) {
    const std::scoped_lock lock(mutex);
    operations.push_back(std::move(operation));
    ++enqueued_count;
  }
  void run_until(size_t count) {
    const std::scoped_lock lock(mutex);
    for (; enqueued_count - operations.size() < std::min(count, enqueued_count);
         operations.pop_front())
      operations.front()();
  }
};

inline bool has_fault(std::string_view name) {
  const char* const fault = std::getenv("SOMITE_EMULATED_FAULT");
  return fault != nullptr && fault == name;
}

inline bool has_coarse_rounding = false;
inline Stream stream;
inline std::jmp_buf scheduler;
inline std::deque<Fiber> fibers;
inline std::function<void()> kernel_body;
inline std::vector<uint4> shared_memory;
inline Barrier block_barrier, warp_barriers[32];

/// Unlike swapcontext, this makes no system call.
[[gnu::noinline]] inline void switch_context(std::jmp_buf& from, std::jmp_buf& to) {
  if (_setjmp(from) == 0) _longjmp(to, 1);
}

inline void wait_at_barrier(Barrier& barrier, unsigned participant_count) {
  if (++barrier.arrival_count == participant_count) {
    barrier.arrival_count = 0;
    ++barrier.generation;
    return;
  }
  Fiber& fiber = fibers[threadIdx.x];
  fiber.barrier = &barrier;
  fiber.generation = barrier.generation;
  switch_context(fiber.context, scheduler);
}

// Returns the `value` of every lane. Partial lane masks are not supported.
template <class T>
const auto& exchange_values(unsigned lane_mask, const T& value) {
  if (lane_mask != ~0u) throw std::logic_error("lane_mask must be 0xffffffff");
  Barrier& barrier = warp_barriers[threadIdx.x / 32];
  auto& values = barrier.values[barrier.generation % 2];
  std::memcpy(values[threadIdx.x % 32].data(), &value, sizeof(T));
  wait_at_barrier(barrier, 32);
  return values;
}

inline void run_fiber() {
  for (Fiber& fiber = fibers.back();; fiber.is_finished = true) {
    switch_context(fiber.context, scheduler);
    kernel_body();
  }
}

[[gnu::noinline]] inline void create_fiber() {
  std::vector<char>& stack = fibers.emplace_back().stack;
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {.ss_sp = stack.data(), .ss_flags = 0, .ss_size = stack.size()};
  makecontext(&context, run_fiber, 0);
  if (_setjmp(scheduler) == 0) setcontext(&context);
}

// Runs one warp until all its lanes are blocked or finished. Returns whether any lane ran.
inline bool run_warp(unsigned warp) {
  bool has_run = false;
  for (unsigned lane = 0, idle_count = 0; idle_count < 32; lane = (lane + 1) % 32) {
    Fiber& fiber = fibers[threadIdx.x = 32 * warp + lane];
    if (fiber.is_finished || (fiber.barrier && fiber.barrier->generation == fiber.generation)) {
      ++idle_count;
      continue;
    }
    fiber.barrier = nullptr;
    switch_context(scheduler, fiber.context);
    has_run = true;
    idle_count = 0;
  }
  return has_run;
}

inline void run_block(int shared_bytes) {
  shared_memory = std::vector<uint4>(shared_bytes / sizeof(uint4), {~0u, ~0u, ~0u, ~0u});
  while (fibers.size() < blockDim.x) create_fiber();
  for (unsigned thread = 0; thread < blockDim.x; ++thread) {
    fibers[thread].is_finished = false;
    if (shared_bytes > 0) fibers[thread].copy_groups.assign(1, {});
  }
  const unsigned warp_count = blockDim.x / 32;
  for (bool has_run = true, is_reversed = blockIdx.x % 2; has_run; is_reversed = !is_reversed) {
    has_run = false;
    for (unsigned warp = 0; warp < warp_count; ++warp)
      has_run |= run_warp(is_reversed ? warp_count - 1 - warp : warp);
  }
  for (unsigned thread = 0; thread < blockDim.x; ++thread)
    if (!fibers[thread].is_finished)
      throw std::logic_error("deadlock: not every participating thread reached a barrier");
}

// Adds 8 exact products to `sum`, truncating each term and the result to 24 bits.
inline float add_truncated(float sum, const double* products) {
  double largest = std::abs(sum);
  for (int index = 0; index < 8; ++index) largest = std::max(largest, std::abs(products[index]));
  if (largest == 0 || !std::isfinite(largest)) return sum;
  const auto exponent_bits = std::bit_cast<uint64_t>(largest) & 0x7ff0000000000000;
  const double quantum =
      std::bit_cast<double>(exponent_bits) * (has_coarse_rounding ? 0x1p-12 : 0x1p-23);
  const double inverse = 1 / quantum;
  auto quantum_count = static_cast<int64_t>(sum * inverse);
  for (int index = 0; index < 8; ++index)
    quantum_count += static_cast<int64_t>(products[index] * inverse);
  const double total = static_cast<double>(quantum_count) * quantum;
  const auto rounded = static_cast<float>(total);
  return std::abs(rounded) > std::abs(total) ? std::nextafter(rounded, 0.f) : rounded;
}

}  // namespace emulation

// Device functions.
using std::abs, std::isfinite, std::max, std::min;
inline void __syncthreads() { emulation::wait_at_barrier(emulation::block_barrier, blockDim.x); }
template <class T>
T __shfl_sync(unsigned lane_mask, T value, int source, int width = 32) {
  const unsigned lane = threadIdx.x % 32 / width * width + source % width;
  std::memcpy(&value, emulation::exchange_values(lane_mask, value)[lane].data(), sizeof(T));
  return value;
}
template <class T>
T __shfl_xor_sync(unsigned lane_mask, T value, int offset) {
  return __shfl_sync(lane_mask, value, static_cast<int>(threadIdx.x % 32) ^ offset);
}
inline unsigned __ballot_sync(unsigned lane_mask, bool predicate) {
  const auto& values = emulation::exchange_values(lane_mask, unsigned{predicate});
  unsigned result = 0;
  for (int lane = 0; lane < 32; ++lane) result |= (values[lane][0] & 1) << lane;
  return result;
}
inline void __syncwarp() { __ballot_sync(~0u, false); }
inline bool __any_sync(unsigned lane_mask, bool predicate) {
  return __ballot_sync(lane_mask, predicate) != 0;
}
template <class T>
T atomicAdd(T* target, T value) {
  return (*target += value) - value;
}
inline void atomicMax(unsigned* target, unsigned value) { *target = std::max(*target, value); }
inline unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }
inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
inline unsigned __funnelshift_l(unsigned low, unsigned high, int shift) {
  return high << shift | low >> (32 - shift);
}
inline int __popcll(unsigned long long bits) { return std::popcount(bits); }
inline int __ffsll(unsigned long long bits) { return bits ? std::countr_zero(bits) + 1 : 0; }
inline int __ffs(unsigned bits) { return __ffsll(bits); }
inline float __fdividef(float dividend, float divisor) { return dividend / divisor; }

// The runtime.
enum cudaError_t {
  cudaSuccess,
  cudaErrorMemoryAllocation,
  cudaErrorDevicesUnavailable,
  cudaErrorInitializationError,
  cudaErrorInsufficientDriver,
  cudaErrorStubLibrary
};
enum {
  cudaStreamPerThread,
  cudaMemcpyDefault,
  cudaEventDisableTiming,
  cudaDevAttrComputeCapabilityMajor
};
using cudaEvent_t = size_t*;  // The number of operations before it.
struct cudaDeviceProp {
  const char* name = "emulated device";
};

// clang-format off
inline void cudaGetLastError() {}
inline const char* cudaGetErrorString(cudaError_t) { return "the device is unavailable"; }
inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp*, int) { return cudaSuccess; }
inline cudaError_t cudaDeviceGetAttribute(int* major, int, int) { return *major = 8, cudaSuccess; }
inline cudaError_t cudaMemGetInfo(size_t* free, size_t* total) { return *free = *total = 256 << 10, cudaSuccess; }
inline cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, int) { return *event = new size_t{}, cudaSuccess; }
inline void cudaEventDestroy(cudaEvent_t event) { delete event; }
// clang-format on
inline cudaError_t cudaGetDeviceCount(int* count) {
  *count = 2;
  return emulation::has_fault("initialization") ? cudaErrorInitializationError : cudaSuccess;
}
inline cudaError_t cudaEventRecord(cudaEvent_t event, int) {
  const std::scoped_lock lock(emulation::stream.mutex);
  *event = emulation::stream.enqueued_count;
  return cudaSuccess;
}
inline cudaError_t cudaEventSynchronize(const size_t* event) {
  emulation::stream.run_until(*event);
  return emulation::has_fault("lost") ? cudaErrorDevicesUnavailable : cudaSuccess;
}
inline cudaError_t cudaStreamSynchronize(int) {
  const size_t all_operations = SIZE_MAX;
  return cudaEventSynchronize(&all_operations);
}
inline cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  if (emulation::has_fault("memory")) return cudaErrorMemoryAllocation;
  *pointer = std::memset(std::malloc(bytes), 0xff, bytes);
  return cudaSuccess;
}
inline void cudaFree(void* pointer) {
  emulation::stream.run_until(SIZE_MAX);
  std::free(pointer);
}
inline constexpr auto cudaMallocHost = cudaMalloc;
inline constexpr auto cudaFreeHost = cudaFree;
inline cudaError_t cudaMemcpyAsync(void* target, const void* source, size_t bytes, int, int) {
  return emulation::stream.enqueue([=] { std::memcpy(target, source, bytes); }), cudaSuccess;
}
inline cudaError_t cudaMemsetAsync(void* target, int value, size_t bytes, int) {
  return emulation::stream.enqueue([=] { std::memset(target, value, bytes); }), cudaSuccess;
}

// The counterparts of the CUDA definitions in platform.cuh.
namespace somite::detail::cuda {

/// Small, so that small tests take several blocks and transfers.
constexpr int64_t max_block_bytes = 32 << 10, max_transfer_bytes = 4 << 10;

struct DeviceScope {
  explicit DeviceScope(int) {}
  cudaError_t status = cudaSuccess;
};

inline unsigned pack_halves(float low, float high) {
  return std::bit_cast<unsigned>(
      std::array{static_cast<_Float16>(low), static_cast<_Float16>(high)});
}

inline float2 unpack_halves(unsigned bits) {
  static const std::vector<float> table = [] {
    std::vector<float> values(1 << 16);
    for (int index = 0; index < 1 << 16; ++index)
      values[index] = static_cast<float>(std::bit_cast<_Float16>(static_cast<uint16_t>(index)));
    return values;
  }();
  return {table[bits & 0xffff], table[bits >> 16]};
}

inline void multiply_fragments(float (&sums)[4], uint4 rows, uint2 units) {
  const auto& lanes =
      emulation::exchange_values(~0u, std::array{rows.x, rows.y, rows.z, rows.w, units.x, units.y});
  const unsigned quad = threadIdx.x % 32 / 4, lane = threadIdx.x % 4;
  for (int output = 0; output < 4; ++output) {
    for (int half = 0; half < 2; ++half) {
      double products[8];
      for (int source = 0; source < 4; ++source) {
        const float2 left = unpack_halves(lanes[4 * quad + source][2 * half + output / 2]);
        const float2 right = unpack_halves(lanes[4 * (2 * lane + output % 2) + source][4 + half]);
        products[2 * source] = static_cast<double>(left.x) * right.x;
        products[2 * source + 1] = static_cast<double>(left.y) * right.y;
      }
      sums[output] = emulation::add_truncated(sums[output], products);
    }
  }
}

inline void copy_async(uint4* shared_target, const uint4* source) {
  *shared_target = {~0u, ~0u, ~0u, ~0u};
  emulation::fibers[threadIdx.x].copy_groups.back().emplace_back(shared_target, source);
}

inline void commit_copies() { emulation::fibers[threadIdx.x].copy_groups.emplace_back(); }

template <int pending_groups>
void wait_for_copies() {
  auto& groups = emulation::fibers[threadIdx.x].copy_groups;
  for (; groups.size() > pending_groups + 1; groups.pop_front())
    for (const auto& [target, source] : groups.front()) *target = *source;
}

inline uint4* get_shared_memory() { return emulation::shared_memory.data(); }
inline float approximate_sqrt(float value) { return std::sqrt(value); }

template <class... Parameters, class... Arguments>
void launch_kernel(void (*kernel)(Parameters...), int64_t block_count, int thread_count,
                   int shared_bytes, Arguments... arguments) {
  if (block_count < 1) throw std::logic_error("block_count must be positive");
  emulation::stream.enqueue([=] {
    emulation::has_coarse_rounding = emulation::has_fault("rounding");
    gridDim.x = static_cast<unsigned>(block_count);
    blockDim.x = thread_count;
    emulation::kernel_body = [&] { kernel(arguments...); };
    for (blockIdx.x = 0; blockIdx.x < gridDim.x; ++blockIdx.x) emulation::run_block(shared_bytes);
  });
}

inline cudaError_t sort_pairs(void* scratch, size_t& scratch_bytes, const int* keys,
                              int* sorted_keys, const int* values, int* sorted_values, int count,
                              int key_bits) {
  if (!scratch) return scratch_bytes = 1, cudaSuccess;
  emulation::stream.enqueue([=] {
    std::vector<int> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int index) { return keys[index] % (1 << key_bits); });
    for (int index = 0; index < count; ++index) {
      sorted_keys[index] = keys[order[index]];
      sorted_values[index] = values[order[index]];
    }
  });
  return cudaSuccess;
}

}  // namespace somite::detail::cuda
