#include "serialization/container.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "serialization/crc32.hpp"

namespace somite::detail {
namespace {

static_assert(std::endian::native == std::endian::little,
              "tensors are stored in native byte order");

using Json = nlohmann::ordered_json;
using Read = std::function<void(std::span<std::byte>)>;

// The header contains only names and scalars, so its size does not grow with the map.
constexpr std::uint64_t max_header_size = 1 << 16;
// The prefix of every header. The checksum's digits follow it.
constexpr std::string_view signature = R"({"__metadata__":{"format":"somite","checksum":")";
constexpr std::size_t checksum_digits = 8;

struct ElementType {
  std::string_view name;
  std::uint64_t size;
  AnyElements<Owned> (*allocate)(std::size_t count);
};

template <class T>
constexpr ElementType make_element_type(std::string_view name) {
  return {name, sizeof(T), [](std::size_t count) { return AnyElements<Owned>(Owned<T>(count)); }};
}

// In the order of AnyElements.
constexpr std::array element_types{
    make_element_type<double>("F64"), make_element_type<std::int64_t>("I64"),
    make_element_type<float>("F32"), make_element_type<std::uint8_t>("U8")};

// The checksum of the header's length and the header, excluding the checksum's digits.
std::uint32_t compute_header_checksum(const std::string& header) {
  const std::uint64_t length = header.size();
  const auto bytes = std::as_bytes(std::span(header));
  std::uint32_t crc = crc32(0, std::as_bytes(std::span(&length, 1)));
  crc = crc32(crc, bytes.first(signature.size()));
  return crc32(crc, bytes.subspan(signature.size() + checksum_digits));
}

std::string format_checksum(std::uint32_t crc) {
  std::array<char, checksum_digits + 1> digits{};
  std::snprintf(digits.data(), digits.size(), "%08x", crc);
  return digits.data();
}

std::string read_header(std::uint64_t size, const Read& read) {
  std::uint64_t length = 0;
  std::string header(signature.size() + checksum_digits, ' ');
  const std::size_t prefix_size = header.size();
  if (size < sizeof length + prefix_size) {
    throw std::invalid_argument("not a somite model: it has only " + std::to_string(size) +
                                " bytes");
  }
  read(std::as_writable_bytes(std::span(&length, 1)));
  read(std::as_writable_bytes(std::span(header)));
  if (!header.starts_with(signature)) throw std::invalid_argument("not a somite model");
  if (length < prefix_size || length > max_header_size)
    throw_damaged_file("its header length " + std::to_string(length) + " is out of range");
  if (length > size - sizeof length) throw_damaged_file("it is truncated within its header");
  header.resize(length);
  read(std::as_writable_bytes(std::span(header).subspan(prefix_size)));
  return header;
}

int parse_version(const Json& metadata) {
  const auto& text = metadata.at("version").get_ref<const std::string&>();
  for (int version = 1; version <= format_version; ++version) {
    if (text == std::to_string(version)) return version;
  }
  throw std::invalid_argument("the model has format version " + quote_excerpt(text) +
                              ", and this somite reads versions up to " +
                              std::to_string(format_version) + ": it needs a newer somite");
}

std::map<std::string, std::string> parse_texts(const Json& metadata) {
  auto texts = metadata.get<std::map<std::string, std::string>>();
  for (const char* reserved_key : {"format", "checksum", "version"}) texts.erase(reserved_key);
  return texts;
}

// A tensor as the header describes it.
struct Entry {
  std::string name;
  const ElementType* type;
  Dimensions shape;
  std::uint64_t begin;
  std::uint64_t end;
};

std::uint64_t parse_unsigned(const Json& number) {
  return number.get_ref<const Json::number_unsigned_t&>();
}

Entry parse_entry(const std::string& name, const Json& json) {
  const auto& dtype = json.at("dtype").get_ref<const std::string&>();
  const auto type =
      std::find_if(element_types.begin(), element_types.end(),
                   [&](const ElementType& candidate) { return candidate.name == dtype; });
  if (type == element_types.end()) throw_damaged_file(quote_excerpt(name) + " has an unknown type");
  const Json& offsets = json.at("data_offsets");
  Entry entry{name, &*type, {}, parse_unsigned(offsets.at(0)), parse_unsigned(offsets.at(1))};

  constexpr std::uint64_t max_bytes = INT64_MAX;
  std::uint64_t bytes = type->size;
  bool is_valid = entry.begin < entry.end;
  for (const Json& size : json.at("shape").get_ref<const Json::array_t&>()) {
    const std::uint64_t length = parse_unsigned(size);
    is_valid = is_valid && length > 0 && length <= max_bytes / bytes;
    if (is_valid) bytes *= length;
    entry.shape.push_back(static_cast<std::int64_t>(length));
  }
  if (!is_valid || bytes != entry.end - entry.begin) {
    throw_damaged_file("the shape of " + quote_excerpt(name) + " does not match its size");
  }
  return entry;
}

// The tensors must cover the data exactly, which bounds every allocation by the file's size.
std::vector<Entry> parse_entries(const Json& header, std::uint64_t data_size) {
  std::vector<Entry> entries;
  std::uint64_t end = 0;
  for (const auto& item : header.items()) {
    if (item.key() == "__metadata__") continue;
    entries.push_back(parse_entry(item.key(), item.value()));
    if (entries.back().begin != end) throw_damaged_file("its tensors are not contiguous");
    end = entries.back().end;
  }
  if (end != data_size) {
    throw_damaged_file((end > data_size ? "it is truncated: it has " : "it is too long: it has ") +
                       std::to_string(data_size) + " bytes of data, not " + std::to_string(end));
  }
  return entries;
}

}  // namespace

void write_container(const Container<Borrowed>& container,
                     const std::function<void(ByteBuffers)>& write) {
  Json json;
  json["__metadata__"] = {{"format", "somite"},
                          {"checksum", format_checksum(0)},
                          {"version", std::to_string(container.version)}};
  for (const auto& [name, text] : container.texts) json["__metadata__"][name] = text;

  // With the widest types first, every tensor is aligned.
  std::vector<std::span<const std::byte>> buffers;
  std::uint64_t offset = 0;
  for (std::size_t type = 0; type < element_types.size(); ++type) {
    for (const auto& [name, tensor] : container.tensors) {
      if (tensor.elements.index() != type) continue;
      const auto bytes =
          std::visit([](auto values) { return std::as_bytes(values); }, tensor.elements);
      json[name] = {{"dtype", element_types[type].name},
                    {"shape", tensor.shape},
                    {"data_offsets", {offset, offset + bytes.size()}}};
      buffers.push_back(bytes);
      offset += bytes.size();
    }
  }

  std::string header = json.dump();
  const std::uint64_t length = (header.size() + 7) / 8 * 8;
  header.resize(length, ' ');
  std::uint32_t crc = compute_header_checksum(header);
  for (const auto buffer : buffers) crc = crc32(crc, buffer);
  header.replace(signature.size(), checksum_digits, format_checksum(crc));
  buffers.insert(buffers.begin(),
                 {std::as_bytes(std::span(&length, 1)), std::as_bytes(std::span(header))});
  write(buffers);
}

Container<Owned> read_container(std::uint64_t size, const Read& read) {
  const std::string header = read_header(size, read);
  Container<Owned> container;
  std::vector<Entry> entries;
  try {
    // Copying a JSON value recurses, so deep nesting would overflow the stack.
    const Json json = Json::parse(header, [](int depth, Json::parse_event_t, const Json&) {
      if (depth > 8) throw_damaged_file("its header is nested too deeply");
      return true;
    });
    container.version = parse_version(json.at("__metadata__"));
    container.texts = parse_texts(json.at("__metadata__"));
    entries = parse_entries(json, size - sizeof(std::uint64_t) - header.size());
  } catch (const Json::exception&) {
    throw_damaged_file("its header is malformed");
  }

  std::uint32_t crc = compute_header_checksum(header);
  for (Entry& entry : entries) {
    auto elements = entry.type->allocate((entry.end - entry.begin) / entry.type->size);
    const auto bytes = std::visit(
        [](auto& values) { return std::as_writable_bytes(std::span(values)); }, elements);
    read(bytes);
    crc = crc32(crc, bytes);
    container.tensors[entry.name] = {std::move(entry.shape), std::move(elements)};
  }
  if (header.compare(signature.size(), checksum_digits, format_checksum(crc)) != 0) {
    throw_damaged_file("its checksum does not match");
  }
  return container;
}

void throw_damaged_file(const std::string& reason) {
  throw std::invalid_argument("the model file is damaged: " + reason);
}

std::string quote_excerpt(const std::string& text) {
  return Json(text.substr(0, 40)).dump(-1, ' ', true, Json::error_handler_t::replace);
}

}  // namespace somite::detail
