#include "search/row_patterns.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>
#include <string_view>

#include "data/row_reader.hpp"

namespace somite::detail {

RowPatterns find_row_patterns(const Selection& rows) {
  constexpr Index max_sample_size = 64;
  const Index columns = rows.rows->columns;
  const Index size =
      std::clamp<Index>(std::min(rows.count / 64, (1 << 16) / columns), 4, max_sample_size);
  RowSample sample{std::vector<Index>(size), {}};
  // The offsets keep a periodic pattern from hiding or multiplying repeats.
  for (Index i = 0; i < size; ++i)
    sample.rows[i] = rows.row((i * (rows.count / size)) + (i * i / 2 % (rows.count / size)));
  RowReader reader;
  const Block block = reader.read(sample.select_from(rows));
  Index incomplete_count = 0;
  block.visit_type([&]<class T>(T) {
    for (Index i = 0; i < size; ++i)
      incomplete_count +=
          get_kernels().for_type<T>().count_non_nan(block.row<T>(i), columns) < columns;
  });
  std::array<std::int32_t, max_sample_size> indices{};
  std::iota(indices.begin(), indices.end(), 0);
  const Index distinct_count =
      std::ssize(RepeatedRows().remove_repeats(block, std::span(indices).first(size)));
  return {.has_repeats = 16 * (size - distinct_count) >= size,
          .is_mostly_incomplete = 4 * incomplete_count >= 3 * size};
}

IndexList RepeatedRows::remove_repeats(const Block& block, IndexList rows) {
  const auto get_bytes = [&block, size = static_cast<std::size_t>(block.source.rows->columns) *
                                         (block.f64 ? 8 : 4)](Index i) {
    return std::string_view(static_cast<const char*>(block.untyped_row(i)), size);
  };
  // A row replaces another in the same slot, so the cost per row is constant.
  const std::size_t slot_count = std::bit_ceil(2 * rows.size());
  std::fill_n(table_.reserve(static_cast<Index>(slot_count)), slot_count, -1);
  repeats_.reserve(std::ssize(rows));
  repeat_count_ = 0;
  auto end = rows.begin();
  for (const std::int32_t i : rows) {
    const std::string_view bytes = get_bytes(i);
    // Comparing a long row is much faster than hashing it, and most repeats are of one row.
    if (bytes.size() > 256 && repeat_count_ > 0) {
      if (const std::int32_t original = repeats_[repeat_count_ - 1].second;
          get_bytes(original) == bytes) {
        repeats_[repeat_count_++] = {i, original};
        continue;
      }
    }
    std::int32_t& slot = table_.data()[std::hash<std::string_view>()(bytes) & (slot_count - 1)];
    if (slot >= 0 && get_bytes(slot) == bytes) {
      repeats_[repeat_count_++] = {i, slot};
    } else {
      *end++ = slot = i;
    }
  }
  return {rows.begin(), end};
}

void RepeatedRows::copy_results(const Matches& out) const {
  const Index k = out.k;
  for (const auto& [row, original] : std::span(repeats_.data(), repeat_count_)) {
    for (Index j = 0; j < k; ++j) {
      out.units[(row * k) + j] = out.units[(original * k) + j];
      if (out.distances != nullptr)
        out.distances[(row * k) + j] = out.distances[(original * k) + j];
    }
  }
}

}  // namespace somite::detail
