// The model file's format: round trips, compatibility and damaged files.
#include <doctest/doctest.h>

#include <cmath>
#include <cstdio>
#include <cstring>
#include <random>

#include "samples.hpp"
#include "serialization/crc32.hpp"

using namespace samples;
using somite::Options;
using somite::SOM;

namespace {

std::span<const std::byte> view_bytes(const std::string& text) {
  return std::as_bytes(std::span(text));
}

// A file's header and data, which can be edited and serialized with a valid checksum.
struct EditableFile {
  explicit EditableFile(const SOM& som) {
    const auto bytes = som.to_bytes({.training_state = true});
    const std::string file(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    std::uint64_t length = 0;
    std::memcpy(&length, file.data(), 8);
    header = file.substr(8, length);
    data = file.substr(8 + length);
  }

  [[nodiscard]] EditableFile replace_text(const std::string& old_text,
                                          const std::string& new_text) const {
    EditableFile edited = *this;
    edited.header.replace(header.find(old_text), old_text.size(), new_text);
    return edited;
  }

  [[nodiscard]] std::string serialize() const {
    constexpr std::size_t checksum_offset = 55;
    const std::uint64_t length = header.size();
    std::string file = std::string(reinterpret_cast<const char*>(&length), 8) + header + data;
    file.erase(checksum_offset, 8);
    char digits[9];
    std::snprintf(digits, sizeof digits, "%08x", somite::detail::crc32(0, view_bytes(file)));
    return file.insert(checksum_offset, digits);
  }

  std::string header;
  std::string data;
};

std::string capture_load_error(const std::string& file) {
  return capture_error_message([&] { SOM::from_bytes(view_bytes(file)); });
}

// The data and options that produced the files in models/. They must never change.

Table create_fixture_rows() {
  Table table{24, 3, {}};
  for (int i = 0; i < 24; ++i) {
    table.values.insert(table.values.end(), {i % 6 + 0.125 * i, i * i % 11 - 5.0, 0.5 * i});
  }
  table.row(5)[1] = NAN;
  return table;
}

SOM fit_batch_map() {
  SOM som({.shape = {{2, 3}},
           .grid = somite::GridKind::hex,
           .toroidal = true,
           .epochs = 3,
           .sigma = {{1.3, 0.1 + 0.2}},
           .decay = somite::Decay::inverse,
           .cutoff = 10.0 / 3,
           .subsample = false,
           .metric = somite::Metric::manhattan,
           .scale = somite::Scale::range,
           .feature_weight = {1, 0.1, 2},
           .random_state = ~std::uint64_t{0},
           .n_threads = 3});
  som.set_feature_names({"größe", "", std::string("a\"\0\xff", 4)});
  return som.fit(TypedTable<float>(create_fixture_rows()).view());
}

SOM fit_online_map(Index steps) {
  const Table rows = create_fixture_rows();
  SOM som({.algorithm = somite::Algorithm::online,
           .steps = 100,
           .sigma = {{1.7}},
           .learning_rate = {{0.3}},
           .time_constant = 77.7,
           .neighborhood = somite::Neighborhood::triangle,
           .order = somite::Order::given,
           .init = somite::Init::given,
           .start = {{0, 0, 0, 1, -1, 4, 2, 2, 8, 3, -3, 12},
                     somite::Grid({1, 4}),
                     {1, 2, 0.3},
                     2,
                     somite::Metric::euclidean}});
  const auto stop = [&](const SOM&, Index t) { return t == steps; };
  return som.fit(rows.view(), {.callback = stop, .callback_every = 40});
}

}  // namespace

TEST_SUITE_BEGIN("once");

TEST_CASE("the checksum is the standard CRC-32, however the bytes are split") {
  const std::string text = "The quick brown fox jumps over the lazy dog";
  for (std::size_t split = 0; split <= text.size(); ++split) {
    const auto first = somite::detail::crc32(0, view_bytes(text).first(split));
    REQUIRE(somite::detail::crc32(first, view_bytes(text).subspan(split)) == 0x414FA339);
  }
}

TEST_CASE("a loaded map is bit-identical to the saved one, also after partial_fit") {
  const Table rows = create_fixture_rows();
  Table masked = rows;
  for (Index i = 0; i < rows.rows; ++i) masked.row(i)[2] = NAN;
  for (SOM som : {fit_batch_map(), fit_online_map(40), fit_online_map(100).partial_fit(rows.view()),
                  fit_batch_map().for_queries(), SOM().fit(masked.view()),
                  SOM::from_bytes(fit_batch_map().to_bytes()).partial_fit(rows.view())}) {
    som.set_read_options({{"missing", "-999"}, {"sheet", ""}});
    SOM loaded = SOM::from_bytes(som.to_bytes({.training_state = true}));
    CHECK(loaded.read_options() == som.read_options());
    CHECK(loaded.options() == som.options());
    CHECK(loaded.grid() == som.grid());
    CHECK(loaded.feature_names() == som.feature_names());
    CHECK(loaded.codebook().dtype == som.codebook().dtype);
    CHECK(loaded.final_sigma() == som.final_sigma());
    CHECK(compute_max_difference(loaded.scale(), som.scale()) == 0);
    CHECK(compute_max_difference(loaded.sums().errors, som.sums().errors) == 0);
    CHECK(is_bit_identical(loaded, som));
    CHECK(loaded.to_bytes() == som.to_bytes());
    CHECK(is_bit_identical(loaded.partial_fit(masked.view()), som.partial_fit(masked.view())));
  }
}

TEST_CASE("files of version 1 still open") {
  const std::filesystem::path models = SOMITE_TEST_MODELS;
  const Table rows = create_fixture_rows();

  const SOM batch = SOM::load(models / "v1-batch.som");
  CHECK(batch.options() == fit_batch_map().options());
  CHECK(batch.feature_names() == fit_batch_map().feature_names());
  CHECK(batch.history().size() == 3);
  CHECK(batch.sums().rows == 24);
  CHECK(compute_max_difference(batch.scale(), fit_batch_map().scale()) < 1e-12);
  CHECK(batch.predict(rows.view()) ==
        std::vector<Index>{1, 1, 1, 0, 3, 3, 1, 1, 0, 3, 3, 3, 2, 2, 2, 5, 5, 4, 2, 2, 4, 4, 4, 4});

  SOM online = SOM::load(models / "v1-online-checkpoint.som");
  CHECK(online.options() == fit_online_map(40).options());
  CHECK(compute_max_difference(online.codebook_values(), fit_online_map(40).codebook_values()) <
        1e-6);
  online.fit(rows.view(), {.resume = true});
  CHECK(compute_max_difference(online.codebook_values(), fit_online_map(100).codebook_values()) <
        1e-6);
}

TEST_CASE("a fit throws if its start was trained under another metric") {
  const SOM cosine = SOM({.metric = somite::Metric::cosine}).fit(create_fixture_rows().view());
  CHECK(contains(capture_error_message(
                     [&] { SOM({.init = somite::Init::given, .start = cosine.as_start()}); }),
                 "the map given as init has 'cosine'"));
}

// Run by hand, with --no-skip, to add the files of a new format version.
TEST_CASE("write the sample files into the working directory" * doctest::skip()) {
  fit_batch_map().save("batch.som");
  fit_online_map(40).save("online-checkpoint.som");
}

TEST_CASE("from_bytes throws for a truncated or extended file, or a flipped bit") {
  const std::string file = EditableFile(fit_batch_map()).serialize();
  REQUIRE(capture_load_error(file).empty());
  for (std::size_t offset = 0; offset < file.size(); offset += offset < 100 ? 1 : 3) {
    INFO("byte ", offset);
    std::string flipped = file;
    flipped[offset] ^= static_cast<char>(1 << offset % 8);
    REQUIRE_FALSE(capture_load_error(flipped).empty());
    REQUIRE(contains(capture_load_error(file.substr(0, offset)),
                     offset < 63 ? "not a somite" : "truncated"));
  }
  CHECK(contains(capture_load_error(file + '\0'), "too long"));
  CHECK(contains(capture_load_error(file.substr(0, file.size() - 1) + 'x'), "checksum"));
}

TEST_CASE("from_bytes reports the cause for invalid contents with a valid checksum") {
  const EditableFile editable(fit_batch_map());
  const auto check_error = [&](const char* cause, const std::string& old_text,
                               const std::string& new_text) {
    const std::string message =
        capture_load_error(editable.replace_text(old_text, new_text).serialize());
    CHECK_MESSAGE(contains(message, cause), new_text.substr(0, 60), " gave: ", message);
  };
  check_error("newer", R"("version":"2")", R"("version":"3")");
  check_error("not a somite model", R"("somite")", R"("tensor")");
  check_error("does not match", "[2,3,3]", "[2000000,3000000,3]");
  check_error("does not match", "[2,3,3]", "[2,3,4611686018427387907]");
  check_error("malformed", "[2,3,3]", "[-2,-3,3]");
  check_error("wrong shape", "[2,3,3]", "[3,2,3]");
  check_error("wrong shape", R"("columns":"3")", R"("columns":"3000000000000")");
  check_error("unknown type", "F32", "F16");
  check_error("nested", "[2,3,3]", std::string(30000, '[') + std::string(30000, ']'));
  check_error("header length", "[2,3,3]", std::string(100000, ' ') + "[2,3,3]");
  check_error("unknown field", "options.cutoff", "options.cutout");
  check_error("updates is missing", "updates", "upgrade");
  check_error("updates", R"("updates":"0")", R"("updates":"9223372036854775807")");
  check_error("epochs", R"("options.epochs":"3")", R"("options.epochs":"3.5")");
  check_error("epochs", R"("options.epochs":"3")", R"("options.epochs":"-3")");

  EditableFile oversized = editable;
  oversized.header.insert(oversized.header.rfind('}'),
                          R"(,"x":{"dtype":"U8","shape":[1000000000000000],"data_offsets":[)" +
                              std::to_string(editable.data.size()) + "," +
                              std::to_string(editable.data.size() + 1000000000000000) + "]}");
  CHECK(contains(capture_load_error(oversized.serialize()), "truncated"));
}

TEST_CASE("from_bytes rejects stored clusters that have no name or an invalid index") {
  const std::vector<std::int64_t> clusters{2, 0, 1, 1, 0, 1};
  const EditableFile editable(fit_batch_map().set_clusters(clusters));
  const std::size_t offset = editable.data.find(
      std::string(reinterpret_cast<const char*>(clusters.data()), sizeof(std::int64_t) * 6));
  REQUIRE(offset != std::string::npos);
  for (const auto& [value, cause] :
       {std::pair{'\1', "names has length 3"}, {'\7', "consecutive"}}) {
    EditableFile edited = editable;
    edited.data[offset] = value;
    CHECK(contains(capture_load_error(edited.serialize()), cause));
  }
}

TEST_CASE("a mutated file with a valid checksum is rejected or loads as a usable map") {
  const std::string numbers[] = {"0",  "1",     "2",          "7",    "-1",
                                 "[]", "1e400", "4294967299", "null", "9223372036854775807"};
  const double extreme_values[] = {0, -1, 1e-320, 1e-200, 1e200, 1.7e308, INFINITY, NAN};
  const Table rows = create_fixture_rows();
  const EditableFile originals[] = {
      EditableFile(fit_batch_map()), EditableFile(fit_online_map(40)),
      EditableFile(SOM::from_bytes(fit_batch_map().to_bytes()).partial_fit(rows.view()))};
  std::mt19937 random(1);
  int loaded_count = 0;
  constexpr int trial_count = 3000;
  for (int trial = 0; trial < trial_count; ++trial) {
    INFO("trial ", trial);
    EditableFile editable = originals[trial % 3];
    std::string& header = editable.header;
    for (int edits = 1 + random() % 2; edits > 0; --edits) {
      const std::size_t offset = 55 + random() % (header.size() - 55);
      const std::size_t digit = header.find_first_of("0123456789", offset);
      const std::size_t data_offset = random() % (editable.data.size() / 8) * 8;
      switch (random() % 6) {
        case 0:
          header[offset] = static_cast<char>(random());
          break;
        case 1:
          header.erase(offset, random() % 30);
          break;
        case 2:
        case 3:
          if (digit != std::string::npos) header.replace(digit, 1, numbers[random() % 10]);
          break;
        case 4:
          editable.data[data_offset + random() % 8] = static_cast<char>(random());
          break;
        default:
          std::memcpy(&editable.data[data_offset], &extreme_values[random() % 8], 8);
      }
    }

    // Any exception other than std::invalid_argument fails the test.
    capture_error_message([&] {
      SOM som = SOM::from_bytes(view_bytes(editable.serialize()));
      ++loaded_count;
      CHECK_NOTHROW(SOM::from_bytes(som.to_bytes()));
      for (const Index unit : som.predict(rows.view())) {
        REQUIRE((unit >= 0 && unit < som.grid().units()));
      }
      SOM(som).partial_fit(rows.view());
      const auto stop = [](const SOM&, Index) { return true; };
      if (trial % 3 == 1) som.fit(rows.view(), {.callback = stop, .resume = true});
    });
  }
  CHECK((loaded_count > trial_count / 50 && loaded_count < trial_count / 2));
}

TEST_SUITE_END();
