// Preallocated searchers, so that a query of one row allocates nothing.
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <memory>
#include <thread>
#include <type_traits>
#include <vector>

#include "search/searcher.hpp"

namespace somite::detail {

class SearcherPool {
 public:
  explicit SearcherPool(const SearchIndex& index) : index_(index), slots_(get_slot_count()) {
    for (Slot& slot : slots_) {
      slot.searcher = std::make_unique<Searcher>(&index, Use::query);
      slot.searcher->reserve_single_row();
    }
  }

  /// Searches a few rows. If every slot is in use, allocates a searcher instead of waiting.
  void search(const Selection& rows, const Matches& out) const {
    SearchPlan plan = index_.get_plan(rows);
    if (index_.find_filter(plan.filters[0]) == nullptr ||
        plan.get_filter_after_int8() == FilterKind::minimal_quantized) {
      Executor serial_executor;
      plan = index_.prepare(rows, out.k, serial_executor);
    }
    // A multiplicative hash, since `std::hash` takes 3% of the time of a query on a small map.
    const std::uint64_t id = std::bit_cast<ThreadIdBits>(std::this_thread::get_id());
    const auto first = id * 0x9E3779B97F4A7C15 >> 56U;
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      Slot& slot = slots_[(first + i) & (slots_.size() - 1)];
      if (slot.is_in_use.exchange(true, std::memory_order_acquire)) continue;
      const std::unique_ptr<Slot, Release> lease(&slot);
      slot.searcher->search(plan, rows, out);
      return;
    }
    Searcher(&index_, Use::query).search(plan, rows, out);
  }

 private:
  /// An id has 32 bits in Microsoft's standard library.
  using ThreadIdBits =
      std::conditional_t<sizeof(std::thread::id) == 4, std::uint32_t, std::uint64_t>;

  struct alignas(64) Slot {
    std::atomic<bool> is_in_use = false;
    std::unique_ptr<Searcher> searcher;
  };
  struct Release {
    void operator()(Slot* slot) const { slot->is_in_use.store(false, std::memory_order_release); }
  };

  static std::size_t get_slot_count() {
    static const std::size_t count =
        std::bit_ceil(std::clamp(std::thread::hardware_concurrency(), 8U, 128U));
    return count;
  }

  const SearchIndex& index_;
  mutable std::vector<Slot> slots_;
};

}  // namespace somite::detail
