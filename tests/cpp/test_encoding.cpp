// Columnar views, and the encoding of categorical and list columns.
#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <cstdint>
#include <somite/somite.hpp>
#include <stdexcept>
#include <vector>

namespace {

using somite::Cell;
using somite::ColumnKind;

somite::Encoding create_encoding() {
  return {.columns = {{.kind = ColumnKind::text, .levels = {"basic", "pro"}},
                      {},
                      {.kind = ColumnKind::code, .codes = {7, 9}},
                      {.kind = ColumnKind::list, .list_size = 2}}};
}

std::vector<double> replace_nan(std::vector<double> values) {
  for (double& value : values) value = std::isnan(value) ? -1 : value;
  return values;
}

}  // namespace

TEST_CASE("encode_row writes indicators, and NaN for nulls and unknown levels") {
  const somite::Encoding encoding = create_encoding();
  const std::vector<double> list{3, 4};
  CHECK(encoding.encode_row(std::array<Cell, 4>{"pro", 0.5, 7.0, list}) ==
        std::vector<double>{0, 1, 0.5, 1, 0, 3, 4});
  CHECK(replace_nan(encoding.encode_row(std::array<Cell, 4>{"new", 2.0, 8.0, {}})) ==
        std::vector<double>{-1, -1, 2, -1, -1, -1, -1});
  CHECK(encoding.get_offsets(7) == std::vector<std::int64_t>{0, 2, 3, 5, 7});
  CHECK_THROWS_WITH(static_cast<void>(encoding.encode_row(std::array<Cell, 4>{1.0})),
                    "cell 0 must be text");
  CHECK_THROWS_AS(static_cast<void>(encoding.encode_row({})), std::invalid_argument);
}

TEST_CASE("a loaded map has its encoding, and counts a missing category once") {
  somite::Options options{.shape = {{1, 1}}};
  options.encoding = create_encoding();
  const std::vector<double> unit{1, 0, 0, 1, 0, 0, 0};
  const auto bytes = somite::SOM::from_codebook(somite::Rows::dense(unit.data(), 1, 7), options)
                         .set_feature_names({"plan", "x", "region", "vector"})
                         .to_bytes();
  const somite::SOM som = somite::SOM::from_bytes(bytes);
  REQUIRE(som.options().encoding == options.encoding);
  const std::vector<double> list{0, 0};
  const auto row = som.options().encoding.encode_row(std::array<Cell, 4>{"new", 2.0, 7.0, list});
  CHECK(som.winner(row).distance == doctest::Approx(std::sqrt(4.0 * 5 / 4)));
  CHECK_THROWS_AS(somite::SOM::from_codebook(somite::Rows::dense(unit.data(), 1, 6), options),
                  std::invalid_argument);
  options.encoding.columns[0].levels[1] = "basic";
  CHECK_THROWS_AS(somite::validate(options), std::invalid_argument);
}

TEST_CASE("a columnar view joins chunks, marks nulls and expands levels") {
  const std::array<float, 3> numbers{1, 2, 3};
  const std::array<std::int8_t, 3> levels{1, -1, 0};
  const std::uint8_t validity = 0b0010;
  const std::array<somite::ColumnChunk, 2> number_chunks{
      {{.data = numbers.data(), .row_count = 1, .stride = 4},
       {&numbers[1], 1, 2, 4, nullptr, &validity, 1}}};
  const somite::ColumnChunk level_chunk{.data = levels.data(), .row_count = 3, .stride = 1};
  const std::array<somite::Column, 2> columns{
      {{somite::DType::float32, number_chunks}, {somite::DType::int8, {&level_chunk, 1}, 2, true}}};
  const somite::Rows rows = somite::Rows::from_columns(columns, 3);
  std::vector<double> out(9);
  somite::copy_rows(rows, std::array<std::int64_t, 3>{0, 1, 2}, std::span(out));
  CHECK(replace_nan(out) == std::vector<double>{1, 0, 1, 2, -1, -1, -1, 1, 0});
  somite::copy_rows(rows, std::array<std::int64_t, 3>{2, 0, 1}, std::span(out));
  CHECK(replace_nan(out) == std::vector<double>{-1, 1, 0, 1, 0, 1, 2, -1, -1});
  CHECK_THROWS_AS(somite::SOM().fit(somite::Rows::from_columns(columns, 4)), std::invalid_argument);
}
