// Clustering a map's units, and the clusters that it stores.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "samples.hpp"

using namespace samples;
using somite::ClusterMethod;
using somite::SOM;

namespace {

/// Row `i` belongs to group 0, 1 or 2 as `i % 6` is below 3, below 5, or 5.
Index get_group(Index i) { return static_cast<Index>(i % 6 >= 3) + static_cast<Index>(i % 6 == 5); }

Table generate_groups(Index row_count) {
  Table table = generate_noise(row_count, 4, 1);
  for (Index i = 0; i < row_count; ++i) table.row(i)[get_group(i)] += 20;
  return table;
}

std::vector<Index> get_groups(Index row_count) {
  std::vector<Index> groups(row_count);
  for (Index i = 0; i < row_count; ++i) groups[i] = get_group(i);
  return groups;
}

SOM fit_map(const Table& table) { return SOM({.shape = {{6, 6}}}).fit(table.view()); }

}  // namespace

TEST_SUITE("once") {
  TEST_CASE("fit_clusters numbers groups by size, from rows, chunks and remote rows") {
    const Table table = generate_groups(600);
    SOM som = fit_map(table);
    const somite::Cluster remote_rows{
        [&](std::uint64_t seed) { return survey(table.view(), som.options(), {.seed = seed}); },
        [&](const SOM& map) { return map.accumulate(table.view()); }};
    for (const ClusterMethod method : {ClusterMethod::graph, ClusterMethod::ward}) {
      const auto predict_after = [&](const auto& data) {
        return SOM(som).fit_clusters(data, {.method = method}).predict_cluster(table.view());
      };
      CHECK(predict_after(table.view()) == get_groups(600));
      CHECK(predict_after(SparseTable(table).view()) == get_groups(600));
      CHECK(predict_after(table.split_into_chunks(70)) == get_groups(600));
      CHECK(predict_after(remote_rows) == get_groups(600));
    }
    CHECK(!som.has_clusters());
  }

  TEST_CASE("the consensus method finds a given number of groups") {
    const Table table = generate_groups(600);
    SOM som = fit_map(table).fit_clusters(table.view(), {3, ClusterMethod::consensus});
    CHECK(som.predict_cluster(table.view()) == get_groups(600));
  }

  TEST_CASE("fit_clusters gives the same clusters for any thread count") {
    const Table table = generate_noise(3000, 3, 2);
    SOM som = fit_map(table);
    const auto expected = som.fit_clusters(table.view(), {7}, {.n_threads = 1}).cluster();
    CHECK(som.fit_clusters(table.view(), {7}, {.n_threads = 3}).cluster() == expected);
  }

  TEST_CASE("stored clusters survive the model file, for_queries and partial_fit, but not fit") {
    const Table table = generate_groups(120);
    SOM som = fit_map(table).fit_clusters(table.view(), {.names = {"a", "", "c"}});
    for (const SOM& copy :
         {SOM::from_bytes(som.to_bytes()), som.for_queries(), SOM(som).partial_fit(table.view())}) {
      CHECK(copy.cluster() == som.cluster());
      CHECK(copy.cluster_names() == std::vector<std::string>{"a", "", "c"});
    }
    CHECK(!som.fit(table.view()).has_clusters());
    CHECK_THROWS_AS(static_cast<void>(som.predict_cluster(table.view())), std::logic_error);
    CHECK_THROWS_AS(som.set_cluster_names({"a"}), std::logic_error);
  }

  TEST_CASE("set_clusters rejects indices that are not consecutive, and changes nothing") {
    const Table units{3, 1, {0, 1, 5}};
    SOM som = SOM::from_codebook(units.view(), {.shape = {{1, 3}}}).set_clusters({1, 1, 0});
    CHECK(contains(capture_error_message([&] { som.set_clusters({0, 1}); }), "3 units"));
    CHECK(contains(capture_error_message([&] { som.set_clusters({0, 2, 2}); }), "consecutive"));
    CHECK(contains(capture_error_message([&] { som.set_clusters({-1, 0, 2}); }), "consecutive"));
    CHECK(contains(capture_error_message([&] { som.set_cluster_names({}); }), "length 0"));
    const Table rows{3, 1, {4, NAN, 0.2}};
    CHECK(som.predict_cluster(rows.view()) == std::vector<Index>{0, -1, 1});
    CHECK(som.cluster_names() == std::vector<std::string>{"0", "1"});
  }
}
