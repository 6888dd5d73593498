// Any input either is rejected with std::invalid_argument, or gives a map that can be queried and
// that saves to a file which loads again.
#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>
#include <optional>
#include <somite/somite.hpp>
#include <string>
#include <string_view>

#include "serialization/crc32.hpp"

namespace {

/// Repairs the header's length and the checksum, without which almost no mutation would reach the
/// fields. docs/model-file.md describes both.
void repair_framing(std::string& file) {
  constexpr std::string_view checksum_key = R"("checksum":")";
  constexpr std::size_t digit_count = 8;
  const std::size_t key_offset = file.find(checksum_key, sizeof(std::uint64_t));
  const std::size_t digits_offset = key_offset + checksum_key.size();
  if (key_offset == std::string::npos || digits_offset + digit_count > file.size()) return;

  if (const std::size_t end = file.find("]}}", digits_offset); end != std::string::npos) {
    const std::uint64_t length =
        std::min(file.find_first_not_of(' ', end + 3), file.size()) - sizeof length;
    std::memcpy(file.data(), &length, sizeof length);
  }
  const auto bytes = std::as_bytes(std::span(file));
  const std::uint32_t crc =
      somite::detail::crc32(somite::detail::crc32(0, bytes.first(digits_offset)),
                            bytes.subspan(digits_offset + digit_count));
  std::array<char, digit_count + 1> digits{};
  std::snprintf(digits.data(), digits.size(), "%08x", crc);
  file.replace(digits_offset, digit_count, digits.data());
}

void use_map(somite::SOM som) {
  somite::SOM::from_bytes(som.to_bytes({.training_state = true}));
  std::vector<double> values(2 * som.columns(), 1);
  values[0] = 0;
  const auto rows = somite::Rows::dense(values.data(), 2, som.columns());
  try {
    (void)som.predict(rows);
    (void)som.umatrix();
    if (som.has_clusters()) (void)som.predict_cluster(rows);
    if (std::array<bool, 2> flags{}; som.outlier_threshold()) som.predict_outlier(rows, flags);
    som.partial_fit(rows, {}, {.n_threads = 1});
  } catch (const std::invalid_argument&) {  // The rows may be out of this map's range.
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::string file(data, data + size);
  repair_framing(file);
  std::optional<somite::SOM> som;
  try {
    som = somite::SOM::from_bytes(std::as_bytes(std::span(file)));
  } catch (const std::invalid_argument&) {
    return 0;
  }
  use_map(*som);
  return 0;
}
