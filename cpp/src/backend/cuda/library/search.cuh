// The host side of the exact search: it owns the scratch memory and launches the kernels.
#pragma once

#include "filter.cuh"
#include "fused_filter.cuh"
#include "nearest.cuh"

namespace somite::detail::cuda {

/// Calls `body<T, is_aligned>()` for the vectors' type and for whether 16-byte loads can read them.
template <class Body>
void dispatch_layout(const Vectors& vectors, const Body& body) {
  if (vectors.is_float64) return body.template operator()<double, false>();
  if (vectors.column_count % 4 == 0 && reinterpret_cast<uintptr_t>(vectors.values) % 16 == 0)
    return body.template operator()<float, true>();
  body.template operator()<float, false>();
}

class Search {
 public:
  /// The filter's output and the results, per row.
  static Index get_scratch_bytes(Index unit_count, Index k) {
    return 12 * (ceil_div(unit_count, group_size) + k) + sizeof(AmbiguousRow);
  }

  /// `units` must be aligned to 16 bytes.
  void pack_units(const Vectors& units, const double* scale, BlockStatus* status) {
    const int step_count = static_cast<int>(2 * ceil_div(units.column_count, 32));
    const int column_count = 16 * step_count;
    const Index padded_count = round_up(units.count, tile_size);
    const auto group_count = static_cast<int>(padded_count / group_size);
    double* const transform_values = transform_values_.reserve(2 * column_count);
    CodebookExtent* const extent = fill_zeros(extent_.reserve(1), 1);
    batch_.units = units;
    batch_.scale = scale;
    batch_.status = status;
    batch_.step_count = step_count;
    batch_.group_count = static_cast<int>(ceil_div(units.count, group_size));
    batch_.transform = {transform_values, transform_values + column_count};
    batch_.extent = extent;
    batch_.biases = biases_.reserve(padded_count);
    batch_.group_norms = group_norms_.reserve(group_count);
    launch_threads(units.is_float64 ? estimate_center<double> : estimate_center<float>,
                   32 * units.column_count, units, scale, batch_.transform, extent);
    launch_threads(units.is_float64 ? compute_factors<double> : compute_factors<float>,
                   column_count, scale, units.column_count, column_count, extent, batch_.transform);
    batch_.packed_units = pack(units, true, packed_units_, unit_norms_.reserve(padded_count));
    launch_threads(summarize_groups, 32 * group_count, unit_norms_.data(), group_count,
                   biases_.data(), group_norms_.data(), extent);
  }

  /// `rows` have the units' type. The result's `winners` and `distances` hold `k` values per row.
  const SearchBatch& find_nearest(const Vectors& rows, int k, bool with_distances) {
    const Index padded_count = round_up(rows.count, tile_size);
    batch_.rows = rows;
    batch_.padded_row_count = static_cast<int>(padded_count);
    batch_.row_norms = row_norms_.reserve(padded_count);
    batch_.scores = scores_.reserve(padded_count * batch_.group_count);
    batch_.masks = masks_.reserve(4 * padded_count * batch_.group_count);
    batch_.ambiguous_rows = ambiguous_rows_.reserve(rows.count);
    batch_.winners = winners_.reserve(Index{rows.count} * k);
    batch_.distances = distances_.reserve(with_distances || k > 1 ? Index{rows.count} * k : 0);
    // Up to 128 columns, 8 lanes rerank a row instead of 32.
    const bool is_narrow = batch_.step_count <= 8;
    dispatch_layout(rows, [&]<class T, bool is_aligned>() {
      if (batch_.step_count <= max_fused_steps) {
        launch_kernel(batch_.step_count == 2 ? filter_unpacked_rows<T, is_aligned, 2>
                                             : filter_unpacked_rows<T, is_aligned, 4>,
                      ceil_div(rows.count, fused_threads), fused_threads, 0, batch_);
      } else {
        batch_.packed_rows = pack(rows, false, packed_rows_, batch_.row_norms);
        launch_filter(batch_, is_narrow ? 16 : 2);
        if (k == 1) launch_threads(select_winners, rows.count, batch_);
      }
      if (k > 1) return launch_threads(find_nearest_units<T>, 32 * Index{rows.count}, batch_, k);
      // The number of ambiguous rows stays on the device, so the kernel loops over a fixed grid.
      launch_threads(
          is_narrow ? rerank_candidates<T, is_aligned, 8> : rerank_candidates<T, is_aligned, 32>,
          std::min<Index>(Index{rows.count} * (is_narrow ? 8 : 32), max_block_bytes / 256), batch_);
      if (with_distances) launch_threads(measure_winners<T>, 8 * Index{rows.count}, batch_);
    });
    return batch_;
  }

 private:
  const uint4* pack(const Vectors& vectors, bool are_units, Array<uint4>& packed,
                    VectorNorms* norms) const {
    const Index group_count = round_up(vectors.count, tile_size) / group_size;
    packed.reserve(group_count * batch_.step_count * step_elements);
    dispatch_layout(vectors, [&]<class T, bool is_aligned>() {
      launch_threads(pack_vectors<T, is_aligned>, group_count * step_elements, vectors, are_units,
                     batch_.step_count, batch_.transform, packed.data(), norms, batch_.status);
    });
    return packed.data();
  }

  SearchBatch batch_{};
  Array<double> transform_values_, distances_;
  Array<float> biases_, scores_;
  Array<uint4> packed_rows_, packed_units_;
  Array<VectorNorms> row_norms_, unit_norms_;
  Array<GroupNorms> group_norms_;
  Array<CodebookExtent> extent_;
  Array<uint16_t> masks_;
  Array<AmbiguousRow> ambiguous_rows_;
  Array<int> winners_;
};

}  // namespace somite::detail::cuda
