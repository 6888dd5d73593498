// Compares each filter with an exhaustive search, using explicit plans. The public API plans by
// cost, so it would not reach most of these paths.
#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "reference.hpp"
#include "search/searcher.hpp"

using namespace samples;
using somite::Metric;

namespace {

namespace detail = somite::detail;
using detail::FilterKind;
using detail::SearchPlan;

constexpr somite::Shape filter_shape{13, 17};
constexpr Index filter_unit_count = filter_shape.rows * filter_shape.cols;
constexpr Index filter_row_count = 70;

struct Ranking {
  std::vector<Index> units;
  std::vector<double> distances;
};

template <class T>
detail::Model make_model(const TypedTable<T>& codebook, const std::vector<double>& scale) {
  return {.grid = somite::Grid({1, codebook.exact.rows}),
          .columns = codebook.exact.columns,
          .codebook = std::make_shared<const detail::Codebook>(codebook.values),
          .scale = scale};
}

Ranking search_with_plan(const detail::SearchIndex& index, const SearchPlan& plan,
                         const somite::Rows& rows, Index k, Index block_size, bool with_distances) {
  Ranking result{std::vector<Index>(rows.rows * k), std::vector<double>(rows.rows * k)};
  const detail::Matches out{k, result.units.data(),
                            with_distances ? result.distances.data() : nullptr};
  const detail::Selection all(rows);
  detail::Searcher searcher(&index, detail::Use::query);
  for (Index i = 0; i < rows.rows; i += block_size)
    searcher.search(plan, all.slice(i, block_size), out.from(i));
  return result;
}

// Returns the number of rows that the plan's first filter resolves by itself.
Index count_resolved_rows(const detail::SearchIndex& index, const SearchPlan& plan,
                          const somite::Rows& view) {
  detail::SearchScratch scratch(index, detail::Use::query);
  const detail::Block block = scratch.reader.read(detail::Selection(view));
  std::vector<Index> winners(view.rows);
  std::vector<std::int32_t> rows(view.rows);
  std::iota(rows.begin(), rows.end(), 0);
  const detail::Query query{index, plan, block, {1, winners.data()}};
  return view.rows -
         std::ssize(index.find_filter(plan.filters[0])->resolve_rows(query, rows, scratch));
}

// Returns a plan of one filter for each filter and layout that supports the metric and the rows.
std::vector<SearchPlan> list_plans(Metric metric, Index columns, bool has_missing) {
  const bool is_angular = metric == Metric::cosine || metric == Metric::correlation;
  if (is_angular && has_missing) return {{.filters = {FilterKind::masked_angular}}};
  std::vector<SearchPlan> plans{{.filters = {FilterKind::dense_scan}}};
  if (has_missing || (!is_angular && metric != Metric::euclidean)) return plans;
  if (detail::get_kernels().int8.multiply_block != nullptr && columns >= 48)
    plans.push_back({.filters = {FilterKind::int8}, .int8_candidate_budget = 1e9});
  const std::int16_t max_axis_count = columns >= 48 ? 24 : 0;
  for (const bool has_tiles : {false, true}) {
    for (Index axis_count = 0; axis_count <= max_axis_count; axis_count += 12)
      plans.push_back(
          {{FilterKind::quantized}, {max_axis_count, has_tiles, true}, axis_count, has_tiles});
  }
  if (max_axis_count > 0)
    plans.push_back({.filters = {FilterKind::quantized},
                     .layout = {max_axis_count, false, true},
                     .axis_count = 12,
                     .omits_full_level = true});
  return plans;
}

struct FilterCase {
  Metric metric = Metric::euclidean;
  std::vector<double> scale{};
  bool has_missing = false;
  Index min_resolved_count = 0;
};

// The empty plan searches exhaustively. That is compared with the reference, and every other plan
// must then give the same bits.
template <class T>
void check_filters_as(const Table& units, const Table& data, const FilterCase& setup) {
  const TypedTable<T> codebook(units);
  const TypedTable<T> rows(data);
  const detail::Model model = make_model(codebook, setup.scale);
  constexpr Index k = 3;
  detail::Executor executor;
  const Ranking expected =
      search_with_plan({model, setup.metric, executor}, {}, rows.view(), k, 1, true);
  for (Index i = 0; i < data.rows; ++i) {
    const auto nearest =
        reference::find_nearest(rows.exact.row(i), codebook.exact, k, setup.metric, setup.scale);
    for (Index j = 0; j < k; ++j) {
      const double tolerance =
          1e-13 * (nearest[j].distance + (setup.metric == Metric::euclidean ? 0 : 1));
      REQUIRE(std::abs(expected.distances[(i * k) + j] - nearest[j].distance) <= tolerance);
    }
  }

  for (const SearchPlan& plan : list_plans(setup.metric, units.columns, setup.has_missing)) {
    INFO("filter ", static_cast<int>(plan.filters[0]), ", tiles ", plan.use_tiles, ", axes ",
         plan.axis_count);
    const detail::SearchIndex index(model, setup.metric, executor);
    index.build_filter(plan.filters[0], plan, executor);
    REQUIRE(count_resolved_rows(index, plan, rows.view()) >= setup.min_resolved_count);
    for (const Index block_size : {data.rows, Index{1}}) {
      INFO("block size ", block_size);
      const Ranking actual = search_with_plan(index, plan, rows.view(), k, block_size, true);
      REQUIRE(actual.units == expected.units);
      REQUIRE(actual.distances == expected.distances);
      const Ranking winners = search_with_plan(index, plan, rows.view(), 1, block_size, false);
      for (Index i = 0; i < data.rows; ++i) REQUIRE(winners.units[i] == expected.units[i * k]);
    }
  }
}

// Replaces some rows with the hardest cases: units themselves, midpoints between a unit and its
// nearest neighbor, and rows far outside the map.
void check_filters(const Table& units, Table data, FilterCase setup = {}) {
  setup.scale.resize(units.columns, 1);
  for (Index i = 0; i < 30; ++i) {
    const auto unit = units.row(i * 7);
    const auto neighbor =
        units.row(reference::find_nearest(unit, units, 2, setup.metric, setup.scale)[1].unit);
    const double fraction = std::array{0.0, 0.5, 0.5 + 1e-7, 0.5 - 1e-4, -300.0}[i % 5];
    for (Index c = 0; c < units.columns; ++c)
      data.row(i)[c] = unit[c] + (fraction * (neighbor[c] - unit[c]));
  }
  for (Index i = 0; setup.has_missing && i < data.rows; ++i) data.row(i)[i % data.columns] = NAN;
  check_filters_as<float>(units, data, setup);
  check_filters_as<double>(units, data, setup);
}

Table train_filter_codebook(Index columns) {
  const Table data = generate_manifold(600, columns, 1);
  return get_codebook(somite::SOM({.shape = filter_shape, .epochs = 3}).fit(data.view()));
}

}  // namespace

TEST_CASE("filters keep the nearest units of a trained map at any offset and magnitude") {
  for (const Index columns : {2, 9, 70}) {
    const Table units = train_filter_codebook(columns);
    const Table data = generate_manifold(filter_row_count, columns, 2);
    for (const auto& [factor, offset] :
         {std::pair{1.0, 0.0}, {1.0, 3e4}, {1e-36, 0.0}, {1e33, 0.0}}) {
      INFO(columns, " columns");
      check_filters(units.scale_values(factor, offset), data.scale_values(factor, offset),
                    {.min_resolved_count = 60});
    }
  }
}

TEST_CASE("filters keep the nearest units under every metric, with and without missing values") {
  for (const Index columns : {9, 50}) {
    const Table units = train_filter_codebook(columns);
    for (const Metric metric : {Metric::euclidean, Metric::cosine, Metric::correlation,
                                Metric::manhattan, Metric::chebyshev}) {
      for (const bool has_missing : {false, true}) {
        INFO(somite::name(metric), ", ", columns, " columns, missing ", has_missing);
        check_filters(units, generate_manifold(filter_row_count, columns, 2),
                      {metric, {0, 2, 0.5}, has_missing, 60});
      }
    }
  }
}

TEST_CASE("filters keep the nearest units of a random map") {
  for (const Index columns : {1, 5, 49}) {
    INFO(columns, " columns");
    check_filters(generate_noise(filter_unit_count, columns, columns),
                  generate_noise(filter_row_count, columns, 100));
  }
}

TEST_CASE("a projection keeps winners that tiny residuals decide") {
  // The units form a plane, apart from residuals far below the rounding margin of a norm. Each row
  // lies between two units, and far along the residual of one of them. Wide rows have many slices.
  for (const Index columns : {300, 2100}) {
    const Table plane = generate_noise(2, columns, 1), residuals = generate_noise(64, columns, 2);
    Table units = residuals, data = generate_noise(8, columns, 3);
    for (Index j = 0; j < units.rows; ++j) {
      const Index x = j % 8, y = j / 8;
      for (Index c = 0; c < columns; ++c)
        units.row(j)[c] = (plane.row(0)[c] * static_cast<double>(x)) +
                          (plane.row(1)[c] * static_cast<double>(y)) + (2e-3 * residuals.row(j)[c]);
    }
    for (Index i = 0; i < data.rows; ++i) {
      for (Index c = 0; c < columns; ++c)
        data.row(i)[c] = std::lerp(units.row(8 * i)[c], units.row((8 * i) + 1)[c], 0.525) +
                         (20 * residuals.row(8 * i)[c]);
    }
    const TypedTable<float> codebook(units), rows(data);
    const detail::Model model = make_model(codebook, std::vector(columns, 1.0));
    detail::Executor executor;
    const detail::SearchIndex index(model, Metric::euclidean, executor);
    const SearchPlan plan{{FilterKind::quantized}, {12, false, true}, 12};
    index.build_filter(FilterKind::quantized, plan, executor);
    const Ranking expected = search_with_plan(index, {}, rows.view(), 1, 1, false);
    for (const Index block_size : {data.rows, Index{1}})
      CHECK(search_with_plan(index, plan, rows.view(), 1, block_size, false).units ==
            expected.units);

    // A unit's last coordinate bounds its residual, which is under 1e-3 of the radius.
    const detail::QuantizedCodebookSet levels(index.units(), index.transform(), plan.layout, true,
                                              executor);
    const detail::PackedPoints& points = levels.get_level(12).view.units;
    for (Index j = 0; j < detail::group_size; ++j)
      CHECK(points.pairs[(6 * detail::group_size) + j] < 1e-3 * index.transform().radius());
  }
}

TEST_CASE("a sample of wide rows is searched without a copy") {
  const TypedTable<float> codebook(generate_manifold(64, 130, 1));
  const TypedTable<float> rows(generate_manifold(30, 130, 2).replace_random_values(0.002, NAN));
  const somite::Rows view = rows.view();
  const detail::RowSample sample{{29, 3, 3, 17, 0, 8, 21, 12}, {}};
  detail::Executor executor;
  const detail::SearchIndex index(make_model(codebook, std::vector(130, 1.0)), Metric::euclidean,
                                  executor);
  const SearchPlan plan{{FilterKind::quantized}, {12, false, true}, 12};
  index.build_filter(FilterKind::quantized, plan, executor);
  std::vector<Index> winners(sample.rows.size());
  detail::Searcher searcher(&index, detail::Use::query);
  const auto result =
      searcher.search(plan, sample.select_from(detail::Selection(view)), {1, winners.data()});
  const Ranking expected = search_with_plan(index, {}, view, 1, 1, false);
  for (Index i = 0; i < std::ssize(winners); ++i) {
    CHECK(result.block.row<float>(i) == &rows.values[130 * sample.rows[i]]);
    CHECK(winners[i] == expected.units[sample.rows[i]]);
  }
}

TEST_CASE("a short epoch on noise builds the level of all columns that it first omitted") {
  const TypedTable<float> codebook(generate_noise(128, 256, 1)), rows(generate_noise(512, 256, 2));
  const somite::Rows view = rows.view();
  detail::Executor executor;
  detail::EpochSearchState epoch;
  epoch.row_count = 8000;
  const detail::SearchIndex index(make_model(codebook, std::vector(256, 1.0)), Metric::euclidean,
                                  executor, &epoch);
  const SearchPlan plan = index.prepare(detail::Selection(view), 1, executor);
  CHECK(plan.omits_full_level);
  CHECK(plan.get_filter_after_int8() == FilterKind::minimal_quantized);
  CHECK(count_resolved_rows(index, plan, view) == view.rows);
}

TEST_CASE("filters keep the nearest units under uneven and zero column scales") {
  check_filters(train_filter_codebook(50), generate_manifold(filter_row_count, 50, 2),
                {.scale = {0, 40, 1e-3, 1e-45, 7}});
}

TEST_CASE("filters keep the nearest units of a degenerate map") {
  for (const Index columns : {3, 52}) {
    INFO(columns, " columns");
    const Table random = generate_noise(filter_unit_count, columns, 1);
    Table repeated = random, collinear = random, with_outlier = random;
    for (Index unit = 0; unit < filter_unit_count; ++unit) {
      for (Index c = 0; c < columns; ++c) {
        repeated.row(unit)[c] = random.row(unit % 5)[c];
        collinear.row(unit)[c] = random.row(0)[c] * static_cast<double>(unit + 1) / 50;
        if (unit == 9) with_outlier.row(unit)[c] *= 1e4;
      }
    }
    for (const Table& units : {repeated, collinear, with_outlier})
      check_filters(units, generate_noise(filter_row_count, columns, 2));
    INFO("exact ties");
    check_filters(generate_integers(filter_unit_count, columns, 2, 1),
                  generate_integers(filter_row_count, columns, 3, 2));
  }
}

TEST_CASE("filters keep the nearest units if extreme values have moved some units far away") {
  detail::Executor executor;
  for (const Index columns : {3, 50}) {
    // A third of the units move in one column, by every magnitude from the others' spread on.
    Table units = train_filter_codebook(columns);
    for (Index unit = 0; unit < filter_unit_count; unit += 3)
      units.row(unit)[unit % 2] += std::pow(1.1, unit);
    Table data = generate_manifold(filter_row_count, columns, 2);
    for (Index i = 30; i < 50; ++i) data.row(i)[i % 2] += std::pow(1.5, i - 28);
    const detail::Model model = make_model(TypedTable<float>(units), std::vector(columns, 1.0));
    REQUIRE(
        detail::SearchIndex(model, Metric::euclidean, executor).transform().has_distant_units());
    INFO(columns, " columns");
    check_filters(units, data, {.min_resolved_count = 20});
    check_filters(units, data, {.metric = Metric::chebyshev, .has_missing = true});
  }
}

TEST_CASE(
    "tiles and quads keep the winner among ties and near-ties, at any distance from the map") {
  detail::Executor executor;
  // These have every fixed pair count, padding, and enough units for the tiles of a single row.
  for (const auto sizes : {std::array<Index, 2>{301, 1},
                           {2403, 3},
                           {290, 6},
                           {335, 8},
                           {274, 10},
                           {261, 11},
                           {303, 14},
                           {2051, 16},
                           {515, 64}}) {
    const Index unit_count = sizes[0], columns = sizes[1];
    Table units = generate_manifold(unit_count, columns, 1);
    for (Index unit = 9; unit < unit_count; unit += 9)
      std::ranges::copy(units.row(unit / 2), units.row(unit).begin());
    Table data = generate_manifold(70, columns, 2);
    for (Index i = 0; i < 50; ++i) {
      const auto unit = units.row(i * 37 % unit_count);
      const auto neighbor =
          units.row(reference::find_nearest(unit, units, 3, Metric::euclidean,
                                            std::vector(columns, 1.0))[1 + (i % 2)]
                        .unit);
      // The last two give steps from 1 to over 2^32.
      const double fraction =
          std::array{0.5, 0.5 + 1e-9, 0.5 - 1e-4, std::pow(2.0, i), -std::pow(1.2, i)}[i % 5];
      for (Index c = 0; c < columns; ++c)
        data.row(i)[c] = unit[c] + (fraction * (neighbor[c] - unit[c]));
    }
    const detail::Model model = make_model(TypedTable<double>(units), std::vector(columns, 1.0));
    const Ranking expected =
        search_with_plan({model, Metric::euclidean, executor}, {}, data.view(), 1, 1, false);
    for (const SearchPlan& plan : list_plans(Metric::euclidean, columns, false)) {
      if (plan.filters[0] != FilterKind::quantized) continue;
      INFO(columns, " columns, tiles ", plan.use_tiles, ", axes ", plan.axis_count);
      const detail::SearchIndex index(model, Metric::euclidean, executor);
      index.build_filter(plan.filters[0], plan, executor);
      REQUIRE(count_resolved_rows(index, plan, data.view()) >= 50);
      for (const Index block_size : {data.rows, Index{1}})
        REQUIRE(search_with_plan(index, plan, data.view(), 1, block_size, false).units ==
                expected.units);
    }
  }
}

TEST_CASE("the dense scan finds many neighbors among tied units in a tree of three levels") {
  const detail::Model model =
      make_model(TypedTable<float>(generate_integers(700, 3, 4, 1)), std::vector(3, 1.0));
  const Table data = generate_integers(300, 3, 5, 2).replace_random_values(0.1, NAN);
  const SearchPlan plan{.filters = {FilterKind::dense_scan}};
  detail::Executor executor;
  for (const Metric metric : {Metric::euclidean, Metric::manhattan, Metric::chebyshev}) {
    const detail::SearchIndex index(model, metric, executor);
    for (const auto sizes : {std::array<Index, 2>{1, 300}, {60, 20}, {700, 6}}) {
      const Index k = sizes[0], row_count = sizes[1];
      somite::Rows rows = data.view();
      rows.rows = row_count;
      INFO(somite::name(metric), ", k ", k);
      CHECK(search_with_plan(index, plan, rows, k, row_count, false).units ==
            search_with_plan(index, {}, rows, k, row_count, false).units);
    }
  }
}

TEST_CASE("the dense scan keeps the nearest units of rows with several chunks") {
  const Table units = generate_manifold(filter_unit_count, 131, 1);
  const Table data = generate_manifold(filter_row_count, 131, 2).replace_random_values(0.3, NAN);
  const detail::Model model = make_model(TypedTable<float>(units), std::vector(131, 1.0));
  const SearchPlan plan{.filters = {FilterKind::dense_scan}};
  detail::Executor executor;
  for (const Metric metric : {Metric::euclidean, Metric::manhattan, Metric::chebyshev}) {
    const detail::SearchIndex index(model, metric, executor);
    // The larger factors cross the limits of 16-bit rows.
    for (const double factor : {1, 5, 20}) {
      const Table rows = data.scale_values(factor, 0);
      INFO(somite::name(metric), ", factor ", factor);
      CHECK(search_with_plan(index, plan, rows.view(), 2, rows.rows, false).units ==
            search_with_plan(index, {}, rows.view(), 2, rows.rows, false).units);
    }
  }
}

TEST_CASE("the dense scan keeps a winner whose 16-bit distance has the largest rounding error") {
  constexpr Index columns = 23;
  detail::Executor executor;
  for (const Metric metric : {Metric::euclidean, Metric::manhattan, Metric::chebyshev}) {
    Table units = generate_noise(filter_unit_count, columns, 1),
          row = generate_noise(1, columns, 2);
    // Units 1 and 2 affect neither the center nor the range.
    std::ranges::fill(units.row(1), 0);
    std::ranges::fill(units.row(2), 0);
    const auto create_model = [&] {
      return make_model(TypedTable<double>(units), std::vector(columns, 1.0));
    };
    const detail::SearchIndex initial(create_model(), metric, executor);
    detail::BoxTree tree(initial.units(), initial.transform(), executor);
    tree.quantize_nodes(initial.units().space().reduction(), initial.transform(), executor);
    const auto transform = initial.transform().get_view<double>();
    for (Index c = 0; c < columns; ++c) {
      const double step = 1 / (transform.factor[c] * tree.quantization().factor);
      // Unit 1 is 100.02 steps away in each column, but 101 after rounding. Unit 2 is 99.98 away
      // but 99 after rounding, except in one column.
      row.row(0)[c] = transform.center[c] + (0.49 * step);
      units.row(1)[c] = transform.center[c] + (100.51 * step);
      units.row(2)[c] = transform.center[c] - ((c == 0 ? 100.49 : 99.49) * step);
    }
    const detail::SearchIndex index(create_model(), metric, executor);
    const SearchPlan plan{.filters = {FilterKind::dense_scan}};
    index.build_filter(plan.filters[0], plan, executor);
    INFO(somite::name(metric));
    CHECK(search_with_plan(index, plan, row.view(), 1, 1, false).units[0] == 1);
  }
}

TEST_CASE("merging repeated rows changes no result" * doctest::test_suite("once")) {
  Index columns = 3;
  SUBCASE("narrow rows") {}
  SUBCASE("wide rows") { columns = 40; }
  const detail::Model model =
      make_model(TypedTable<float>(generate_noise(30, columns, 1)), std::vector(columns, 1.0));
  Table data = generate_integers(1024, columns, 2, 2).replace_random_values(0.4, NAN);
  for (Index i = 0; i < data.rows; ++i) std::ranges::fill(data.row(i).first(columns - 3), 0);
  detail::Executor executor;
  const detail::SearchIndex index(model, Metric::euclidean, executor);
  const somite::Rows rows = data.view();
  const SearchPlan plan = index.prepare(detail::Selection(rows), 2, executor);
  REQUIRE(plan.merges_repeats);
  const Ranking actual = search_with_plan(index, plan, rows, 2, 256, true);
  const Ranking expected = search_with_plan(index, {}, rows, 2, 256, true);
  CHECK(actual.units == expected.units);
  CHECK(compute_max_difference(actual.distances, expected.distances) == 0);
}

TEST_CASE("the sparse filter finds the units of an exhaustive search") {
  const TypedTable<double> codebook(train_filter_codebook(50));
  const Table complete = generate_manifold(filter_row_count, 50, 2).replace_random_values(0.7, 0);
  const SearchPlan plan{.filters = {FilterKind::sparse_dot}};
  detail::Executor executor;
  Table incomplete = complete.replace_random_values(0.05, NAN);
  std::ranges::fill(incomplete.row(3), NAN);
  for (const auto& [metric, data] : {std::pair{Metric::euclidean, complete},
                                     {Metric::cosine, complete},
                                     {Metric::euclidean, incomplete}}) {
    const detail::SearchIndex index(make_model(codebook, generate_weights(50)), metric, executor);
    index.build_filter(plan.filters[0], plan, executor);
    const Ranking expected = search_with_plan(index, {}, data.view(), 3, data.rows, true);
    const Ranking actual =
        search_with_plan(index, plan, SparseTable(data).view(), 3, data.rows, true);
    CHECK(actual.units == expected.units);
    CHECK(compute_max_difference(actual.distances, expected.distances) < 1e-10);
  }
}

TEST_CASE("plan_search selects filters by metric, row count and statistics" *
          doctest::test_suite("once")) {
  using enum FilterKind;
  using Filters = decltype(SearchPlan::filters);
  const detail::Model model =
      make_model(TypedTable<float>(generate_noise(1024, 256, 1)), std::vector(256, 1.0));
  detail::SearchStatistics statistics;
  const auto make_plan = [&](Metric metric, Index row_count, Index epoch_row_count = 0) {
    const detail::PreparedCodebook codebook(model.codebook, create_metric_space(model, metric));
    return detail::plan_search({codebook, true, false, row_count, epoch_row_count}, statistics);
  };
  statistics.is_int8_effective = false;  // It depends on the CPU.
  // Few rows do not amortize tiles or projections.
  statistics.row_count = 100;
  CHECK(make_plan(Metric::euclidean, 100).filters == Filters{minimal_quantized, dense_scan});
  statistics.row_count = 30000;
  CHECK(make_plan(Metric::euclidean, 100).filters == Filters{quantized, dense_scan});
  CHECK(make_plan(Metric::cosine, 100).filters == Filters{quantized, dense_scan, masked_angular});
  CHECK(make_plan(Metric::manhattan, 100).filters == Filters{dense_scan});

  const SearchPlan plan = make_plan(Metric::euclidean, 1);
  CHECK(plan.layout == detail::QuantizedLayout{96, true, true});
  CHECK((plan.axis_count == 48 && plan.use_tiles));

  statistics.record_overflow(48);
  CHECK(make_plan(Metric::euclidean, 1).axis_count == 96);
  statistics.record_overflow(96);
  CHECK(make_plan(Metric::euclidean, 1).axis_count == 0);
  statistics.record_tile_scan(0.9);
  CHECK_FALSE(make_plan(Metric::euclidean, 1).use_tiles);

  statistics.row_patterns = {.is_mostly_incomplete = true};
  CHECK(make_plan(Metric::euclidean, 1000).filters == Filters{dense_scan});
  CHECK(make_plan(Metric::euclidean, 1).filters == Filters{quantized, dense_scan});

  statistics.previous_axis_count = 12;
  CHECK(make_plan(Metric::euclidean, 100, 30000).layout.max_axis_count == 24);
}
