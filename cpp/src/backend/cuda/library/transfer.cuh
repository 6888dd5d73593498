// Copies between pageable host memory and the device, through a ring of pinned buffers. Host
// threads fill or read one buffer while the device transfers the others.
#pragma once

#include <array>

#include "platform.cuh"

namespace somite::detail::cuda {

class Transfer {
 public:
  Transfer() = default;
  Transfer(const Transfer&) = delete;
  ~Transfer() {
    for (const Slot& slot : slots_)
      if (slot.transferred != nullptr) cudaEventDestroy(slot.transferred);
  }

  /// `write(first, count, out)` produces the items. Returns before the device has them.
  template <class Write>
  void upload_items(void* target, Index count, Index item_bytes, const Write& write) {
    const Index chunk_size = ceil_div(max_transfer_bytes, item_bytes);
    for (Index first = 0; first < count; first += chunk_size) {
      const Index size = std::min(chunk_size, count - first);
      Slot& slot = acquire_slot(next_slot_++, size * item_bytes);
      char* const pinned = slot.pinned.data();
      parallel_for(size, item_bytes, [&](Index begin, Index end) {
        write(first + begin, end - begin, pinned + begin * item_bytes);
      });
      start_copy(slot, static_cast<char*>(target) + first * item_bytes, pinned, size * item_bytes);
    }
  }

  /// `read(first, count, values)` consumes items of `width` values.
  template <class T, class Read>
  void download_items(const T* source, Index count, Index width, const Read& read) {
    const Index item_bytes = width * sizeof(T),
                chunk_size = ceil_div(max_transfer_bytes, item_bytes);
    const Index chunk_count = ceil_div(count, chunk_size);
    const auto get_size = [&](Index chunk) {
      return std::min(chunk_size, count - chunk * chunk_size);
    };
    for (Index chunk = 0, started = 0; chunk < chunk_count; ++chunk) {
      for (; started < std::min(chunk + slot_count, chunk_count); ++started) {
        const Index bytes = get_size(started) * item_bytes;
        Slot& slot = acquire_slot(next_slot_ + started, bytes);
        start_copy(slot, slot.pinned.data(), source + started * chunk_size * width, bytes);
      }
      const auto* values = reinterpret_cast<T*>(acquire_slot(next_slot_ + chunk, 0).pinned.data());
      parallel_for(get_size(chunk), item_bytes, [&](Index begin, Index end) {
        read(chunk * chunk_size + begin, end - begin, values + begin * width);
      });
    }
  }

  /// Returns null for null `values`.
  template <class T>
  const T* upload(Array<T>& target, const T* values, Index count) {
    if (values == nullptr) return nullptr;
    upload_items(target.reserve(count), count, sizeof(T), [&](Index first, Index size, void* out) {
      std::memcpy(out, values + first, size * sizeof(T));
    });
    return target.data();
  }

  template <class T, class Out>
  void download(const T* source, Index count, Out* out) {
    download_items(source, count, 1, [&](Index first, Index size, const T* values) {
      std::copy_n(values, size, out + first);
    });
  }

  ParallelFor parallel_for;

 private:
  static constexpr Index slot_count = 4;
  struct Slot {
    Array<char, true> pinned;
    cudaEvent_t transferred = nullptr;
  };

  /// Waits for the slot's last copy.
  Slot& acquire_slot(Index number, Index bytes) {
    Slot& slot = slots_[number % slot_count];
    if (slot.transferred == nullptr)
      check_status(cudaEventCreateWithFlags(&slot.transferred, cudaEventDisableTiming));
    check_status(cudaEventSynchronize(slot.transferred));
    slot.pinned.reserve(std::max(bytes, max_transfer_bytes / 8));
    return slot;
  }

  static void start_copy(Slot& slot, void* target, const void* source, Index bytes) {
    check_status(cudaMemcpyAsync(target, source, bytes, cudaMemcpyDefault, cudaStreamPerThread));
    check_status(cudaEventRecord(slot.transferred, cudaStreamPerThread));
  }

  std::array<Slot, slot_count> slots_;
  Index next_slot_ = 0;
};

}  // namespace somite::detail::cuda
