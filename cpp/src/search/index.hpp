// The state that all searches of one codebook share: its filters, built on demand, and statistics.
#pragma once

#include <atomic>
#include <memory>

#include "base/compiler.hpp"
#include "model/model.hpp"
#include "search/filter.hpp"
#include "search/filters/affine_transform.hpp"

namespace somite::detail {

/// Set once, without a lock: a race builds the value twice, but no thread waits and `fork` is safe.
template <class T>
class Lazy {
 public:
  ~Lazy() { delete value_.load(); }

  [[nodiscard]] const T* get_if_built() const { return value_.load(std::memory_order_acquire); }

  /// `create` returns a `std::unique_ptr`.
  const T& get(const auto& create) const {
    const T* const value = get_if_built();
    return value != nullptr ? *value : build(create);
  }

 private:
  SOMITE_NOINLINE const T& build(const auto& create) const {
    auto created = create();
    const T* existing = nullptr;
    return value_.compare_exchange_strong(existing, created.get()) ? *created.release() : *existing;
  }

  mutable std::atomic<const T*> value_ = nullptr;
};

/// Describes a training epoch to its `SearchIndex`. All epochs of a fit use the same object.
struct EpochSearchState {
  Index row_count = 0;
  bool is_sparse = false;             ///< All rows are searched by their non-zeros.
  Index axis_count = axis_counts[0];  ///< The index records its fastest projection here.
  /// The row count of an epoch in which the 8-bit filter beat every projection, or 0.
  std::atomic<Index> int8_row_count = 0;
  Buffer<float> sparse_memory;  ///< Reused, since page faults cost more than filling it.
};

class SearchIndex {
 public:
  SearchIndex(const Model& model, Metric metric, Executor& executor,
              EpochSearchState* epoch = nullptr);

  /// Plans a search of `rows`, and builds and calibrates the plan's first filters.
  SearchPlan prepare(const Selection& rows, Index k, Executor& executor) const;
  /// Returns the plan for the current statistics. A long search calls this for each block.
  [[nodiscard]] SearchPlan get_plan(const Selection& rows) const {
    return plan_search(get_workload(units_.space().supports_nonzeros(rows), rows.count),
                       statistics_);
  }
  /// Builds the first filter of the plan for `amortization_row_count` dense rows.
  void build_filters(Executor& executor) const;
  /// Returns null for `FilterKind::none`.
  const Filter* build_filter(FilterKind kind, const SearchPlan& plan, Executor& executor) const;
  /// Returns null if the filter is not built.
  [[nodiscard]] const Filter* find_filter(FilterKind kind) const {
    return filters_[static_cast<std::size_t>(kind)].get_if_built();
  }

  /// The 8-bit filter exceeded its candidate budget, so plans omit it until the next calibration.
  void record_int8_overflow() const {
    statistics_.is_int8_effective = false;
    if (epoch_ != nullptr) epoch_->int8_row_count = 0;
  }

  [[nodiscard]] const PreparedCodebook& units() const { return units_; }
  [[nodiscard]] const AffineTransform& transform() const { return transform_; }
  [[nodiscard]] SearchStatistics& statistics() const { return statistics_; }
  [[nodiscard]] EpochSearchState* epoch() const { return epoch_; }
  /// Returns a reader that converts rows to the form that the filters need.
  [[nodiscard]] MetricReader make_reader(Use use) const {
    return MetricReader(&units_.space(), transform_.needs_f64(), use);
  }

 private:
  [[nodiscard]] Workload get_workload(bool is_sparse, Index row_count) const {
    return {units_, transform_.is_valid(), is_sparse, row_count, epoch_ ? epoch_->row_count : 0};
  }

  PreparedCodebook units_;
  AffineTransform transform_;
  EpochSearchState* epoch_;
  mutable SearchStatistics statistics_;
  std::array<Lazy<Filter>, filter_kind_count> filters_;
};

}  // namespace somite::detail
