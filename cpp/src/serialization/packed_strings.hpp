// Strings are stored as two tensors, because they may have any length and encoding.
#pragma once

#include <cstdint>
#include <iterator>
#include <span>
#include <string>
#include <vector>

#include "serialization/container.hpp"

namespace somite::detail {

struct PackedStrings {
  void append(const std::string& text) {
    bytes.insert(bytes.end(), text.begin(), text.end());
    lengths.push_back(std::ssize(text));
  }

  [[nodiscard]] std::vector<std::string> unpack() const {
    std::vector<std::string> texts;
    std::span<const std::uint8_t> remaining = bytes;
    for (const std::int64_t length : lengths) {
      if (length < 0 || length > std::ssize(remaining))
        throw_damaged_file("a stored string has a wrong length");
      texts.emplace_back(remaining.begin(), remaining.begin() + length);
      remaining = remaining.subspan(length);
    }
    if (!remaining.empty()) throw_damaged_file("a stored string has a wrong length");
    return texts;
  }

  std::vector<std::uint8_t> bytes;
  std::vector<std::int64_t> lengths;
};

void transfer_strings(auto& file, const std::string& key, auto& strings) {
  file.transfer(key + ".bytes", strings.bytes);
  file.transfer(key + ".lengths", strings.lengths);
}

}  // namespace somite::detail
