// The 8-bit filter with this CPU's product, and with AMX's under emulation. test_filters.cpp also
// runs the former on the cases that all filters share.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "amx_emulation.hpp"
#include "kernels/amx/int8_product.hpp"
#include "reference.hpp"
#include "search/searcher.hpp"

using namespace samples;

namespace {

namespace detail = somite::detail;

std::vector<detail::Int8Product> list_int8_products() {
  std::vector<detail::Int8Product> products{
      {detail::multiply_int8_with_amx, nullptr, detail::amx_tile_bytes, 128, 8}};
  if (detail::get_kernels().int8.multiply_block != nullptr)
    products.push_back(detail::get_kernels().int8);
  return products;
}

detail::Model create_chain_model(const Table& units) {
  return {.grid = somite::Grid({1, units.rows}),
          .columns = units.columns,
          .codebook = std::make_shared<const detail::Codebook>(TypedTable<float>(units).values),
          .scale = std::vector(units.columns, 1.0)};
}

// Compares the rows that the filter resolves with brute force, and returns their minimum number.
// There must be at least 6 rows, and no last block of one, which the emulation does not support.
Index check_int8_filter(const Table& units, const Table& data, Index k) {
  const TypedTable<float> codebook(units), rows(data);
  const somite::Rows view = rows.view();
  detail::Executor executor;
  const detail::SearchIndex index(create_chain_model(units), somite::Metric::euclidean, executor);
  Index min_resolved_count = data.rows;
  for (const detail::Int8Product& product : list_int8_products()) {
    detail::SearchScratch scratch(index, detail::Use::query);
    std::vector<Index> nearest(data.rows * k, -1);
    std::vector<std::int32_t> indices(data.rows);
    std::iota(indices.begin(), indices.end(), 0);
    const auto unresolved = create_int8_filter_with(product, index, executor)
                                ->resolve_rows({index,
                                                {.int8_candidate_budget = 1e9},
                                                scratch.reader.read(detail::Selection(view)),
                                                {k, nearest.data()}},
                                               indices, scratch);
    min_resolved_count = std::min(min_resolved_count, data.rows - std::ssize(unresolved));
    for (Index i = 0; i < data.rows; ++i) {
      if (std::ranges::count(unresolved, i) > 0) continue;
      const auto expected =
          reference::find_nearest(rows.exact.row(i), codebook.exact, k, somite::Metric::euclidean);
      for (Index j = 0; j < k; ++j) REQUIRE(nearest[(i * k) + j] == expected[j].unit);
    }
  }
  return min_resolved_count;
}

}  // namespace

TEST_CASE("8-bit products are exact for every tile shape and extreme coordinates") {
  constexpr Index depth = 128, unit_count = 14 * detail::group_size, stride = unit_count + 16;
  const Table rows = generate_integers(detail::int8_block_size, depth, 255, 1);
  const Table units = generate_integers(unit_count, depth, 255, 2);
  detail::Buffer<std::int8_t> row_bytes(rows.rows * detail::int8_row_stride);
  for (Index i = 0; i < rows.rows; ++i)
    std::ranges::transform(rows.row(i), &row_bytes[i * detail::int8_row_stride],
                           [](double value) { return value - 127; });
  for (const detail::Int8Product& product : list_int8_products()) {
    const auto get_unit_value = [&](Index j, Index c) {
      return static_cast<int>(units.row(j)[c]) - 127 + product.unit_offset;
    };
    detail::Buffer<std::uint8_t> packed(unit_count * depth);
    for (Index j = 0; j < unit_count; ++j) {
      for (Index c = 0; c < depth; ++c)
        packed[(j / 16 * 16 * depth) + (c / 4 * 64) + (j % 16 * 4) + (c % 4)] =
            get_unit_value(j, c);
    }
    for (const Index row_count : {1, 27}) {
      const auto multiply = row_count == 1 ? product.multiply_row : product.multiply_block;
      if (multiply == nullptr) continue;
      detail::Buffer<std::int32_t> out(rows.rows * stride, 0);
      multiply({row_bytes.data(), row_count, packed.data(), 14, depth, out.data(), stride});
      for (Index j = 0; j < unit_count; ++j) {
        const Index i = j % row_count;
        int expected = 0;
        for (Index c = 0; c < depth; ++c)
          expected += row_bytes[(i * detail::int8_row_stride) + c] * get_unit_value(j, c);
        REQUIRE(out[(i * stride) + j] == expected);
      }
    }
  }
}

TEST_CASE("the 8-bit filter keeps the winner when all rounding errors favor another unit") {
  // Every 129th column makes all steps 1. With orthogonal sign vectors s and t, a row is
  // a t + 0.49 s, and two units are 100 s + 0.49 t and -100 s + 1.51 t. Rounding favors the second
  // by nearly the whole bound, and the first is nearer for a up to 96.
  const auto fill_vector = [](std::span<double> out, double factor, double s, double t) {
    for (Index i = 0; i < std::ssize(out); ++i) {
      const Index c = i % 129;
      out[i] = factor * (c == 0 ? 127.4 : (c % 2 == 0 ? s : -s) + (c % 4 < 2 ? t : -t));
    }
  };
  // The wider rows have two slices.
  for (const Index columns : {129, 16 * 129}) {
    Table units = generate_noise(32, columns, 0), data = generate_noise(12, columns, 0);
    // Opposite pairs keep the center at the origin, and shorter copies fill the codebook.
    for (Index j = 0; j < units.rows; ++j) {
      const double factor = (j % 2 == 0 ? 1 : -1) * (j < 4 ? 1 : 0.125);
      fill_vector(units.row(j), factor, j % 4 < 2 ? 100 : -100, j % 4 < 2 ? 0.49 : 1.51);
    }
    // Lengthening the rows makes the full-length units the nearest.
    for (Index i = 0; i < data.rows; ++i)
      fill_vector(data.row(i), 64, 0.49, 90.0 + static_cast<double>(i));
    CHECK(check_int8_filter(units, data, 1) == data.rows);
  }
}

TEST_CASE("the 8-bit filter keeps near-ties of wide rows whose slices differ in magnitude") {
  constexpr Index columns = 4099;
  Table units = generate_noise(17, columns, 1), data = generate_noise(8, columns, 2);
  for (Index j = 0; j < units.rows; ++j) {
    for (Index c = 0; c < columns; ++c) units.row(j)[c] *= std::pow(6, (j + (c / 1400)) % 3);
  }
  for (Index i = 0; i < 5; ++i) {
    const double fraction = 0.5 + std::array{0.0, 1e-7, -1e-5, 1e-3, -1e-2}[i];
    for (Index c = 0; c < columns; ++c)
      data.row(i)[c] = std::lerp(units.row(i)[c], units.row(i + 4)[c], fraction);
  }
  // These rows become invalid after their first slice is multiplied.
  data.row(5)[2000] = NAN;
  data.row(6)[columns - 1] = 1e30;
  CHECK(check_int8_filter(units, data, 1) == data.rows - 2);
}

TEST_CASE("the 8-bit filter keeps the nearest units of vectors of very different norms") {
  Table units = generate_noise(50, 67, 1), data = generate_noise(40, 67, 2);
  for (double& value : units.row(3)) value *= 3;
  units.row(4)[5] = 30;
  for (Index i = 0; i < 8; ++i) {
    const double factor = std::array{0.0, 1e-30, 1e-6, 1e3, 1e7, 1e25, 1.0, 1.0}[i];
    for (double& value : data.row(i)) value *= factor;
  }
  data.row(6)[66] = NAN;
  data.row(7)[0] = 1e4;
  std::ranges::copy(units.row(4), data.row(8).begin());
  for (const Index k : {1, 4}) {
    const Index resolved_count = check_int8_filter(units, data, k);
    CHECK((resolved_count >= 34 && resolved_count <= 38));
  }
}

TEST_CASE("plans use the 8-bit filter on noise, until it leaves too many candidates") {
  if (detail::get_kernels().int8.multiply_block == nullptr) return;
  detail::Executor executor;
  // With a separation there are three tight clusters, whose units 8 bits cannot distinguish.
  Table units = generate_noise(512, 128, 1);
  const Table data = generate_noise(40, 128, 2);
  const somite::Rows view = data.view();
  const detail::Selection rows(view);
  for (const double separation : {0.0, 300.0}) {
    for (Index j = 0; j < units.rows; ++j) {
      for (double& value : units.row(j)) value += separation * static_cast<double>(j % 3);
    }
    const detail::SearchIndex index(create_chain_model(units), somite::Metric::euclidean, executor);
    const detail::SearchPlan plan = index.prepare(rows, 1, executor);
    CHECK(plan.filters[0] == detail::FilterKind::int8);
    std::vector<Index> winners(data.rows);
    detail::Searcher(&index, detail::Use::query).search(plan, rows, {1, winners.data()});
    CHECK((index.get_plan(rows).filters[0] == detail::FilterKind::int8) == (separation == 0));
    const TypedTable<float> codebook(units);
    for (const Index i : {0, 39}) {
      CHECK(winners[i] ==
            reference::find_nearest(data.row(i), codebook.exact, 1, somite::Metric::euclidean)[0]
                .unit);
    }
  }
}
