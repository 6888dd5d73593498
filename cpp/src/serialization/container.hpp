// Named texts and tensors in the safetensors layout, with a format version and a checksum.
// docs/model-file.md describes the bytes. This layer is independent of the model.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace somite::detail {

constexpr int format_version = 2;

using Dimensions = std::vector<std::int64_t>;

/// One of the element types, widest first.
template <template <class...> class Sequence>
using AnyElements =
    std::variant<Sequence<double>, Sequence<std::int64_t>, Sequence<float>, Sequence<std::uint8_t>>;

template <class T>
using Borrowed = std::span<const T>;
template <class T>
using Owned = std::vector<T>;

template <template <class...> class Sequence>
struct Tensor {
  Dimensions shape;
  AnyElements<Sequence> elements;
};

/// The contents of a file. It is written from `Borrowed` memory and read into `Owned`, so that a
/// large map is never in memory twice.
template <template <class...> class Sequence>
struct Container {
  int version = format_version;
  std::map<std::string, std::string> texts;
  std::map<std::string, Tensor<Sequence>> tensors;
};

using ByteBuffers = std::span<const std::span<const std::byte>>;

/// Calls `write` with buffers whose concatenation is the file.
void write_container(const Container<Borrowed>& container,
                     const std::function<void(ByteBuffers)>& write);

/// Reads a file of `size` bytes sequentially through `read`. Throws std::invalid_argument unless it
/// is intact and of a known version. Allocations are bounded by `size`.
Container<Owned> read_container(std::uint64_t size,
                                const std::function<void(std::span<std::byte>)>& read);

/// Throws std::invalid_argument, reporting a damaged file and the `reason`.
[[noreturn]] void throw_damaged_file(const std::string& reason);

/// Returns `text` truncated and escaped for an error message.
std::string quote_excerpt(const std::string& text);

}  // namespace somite::detail
