// Loads memory during a computation that needs no memory bandwidth.
#pragma once

#include "base/compiler.hpp"
#include "kernels/kernels.hpp"

namespace somite::detail {
namespace {

/// Prefetches one cache line. A burst of prefetches would stall, so inner loops call this.
SOMITE_INLINE void prefetch_next_line(PrefetchQueue& queue) {
  if (queue.next == queue.end) return;
  SOMITE_PREFETCH(*queue.next + queue.offset, 0, 2);
  queue.offset += 64;
  if (queue.offset < queue.byte_count) return;
  queue.offset = 0;
  ++queue.next;
}

}  // namespace
}  // namespace somite::detail
