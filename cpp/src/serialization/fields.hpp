// The encoding of each field type in a container. FieldWriter and FieldReader have the same
// interface, so one list of fields serves both directions.
//
// Integers, booleans and enums are stored as text. Floating-point values are tensors, which
// preserves every bit. An empty optional or vector is omitted.
#pragma once

#include <charconv>
#include <concepts>
#include <optional>
#include <somite/options.hpp>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "serialization/container.hpp"

namespace somite::detail {

template <class T>
concept Enum = std::is_enum_v<T>;

/// Borrows its arguments, which must outlive `container`.
struct FieldWriter {
  Container<Borrowed> container;

  void transfer(const std::string& key, bool value) {
    container.texts[key] = value ? "true" : "false";
  }
  void transfer(const std::string& key, std::integral auto value) {
    container.texts[key] = std::to_string(value);
  }
  void transfer(const std::string& key, Enum auto value) { container.texts[key] = name(value); }
  void transfer(const std::string& key, const double& value) {
    container.tensors[key] = {{}, Borrowed<double>(&value, 1)};
  }

  /// A vector is stored flat unless `shape` is given.
  template <class T>
  void transfer(const std::string& key, const std::vector<T>& values, Dimensions shape = {}) {
    if (shape.empty()) shape = {std::ssize(values)};
    if (!values.empty()) container.tensors[key] = {std::move(shape), Borrowed<T>(values)};
  }

  /// Returns whether `value` is set. If so, the caller must store it under `key` or `key.part`.
  template <class T>
  bool transfer_presence(const std::string& /*key*/, const std::optional<T>& value) {
    return value.has_value();
  }
};

/// Removes each field that it reads from `container`, so that only unknown fields remain.
struct FieldReader {
  Container<Owned> container;

  void transfer(const std::string& key, bool& value) {
    const std::string text = extract_field(container.texts, key);
    if (text != "true" && text != "false") throw_damaged_file(key + " is neither true nor false");
    value = text == "true";
  }

  void transfer(const std::string& key, std::integral auto& value) {
    const std::string text = extract_field(container.texts, key);
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error != std::errc() || end != text.data() + text.size()) {
      throw_damaged_file(key + " is not an integer in range");
    }
  }

  template <Enum T>
  void transfer(const std::string& key, T& value) {
    value = parse<T>(extract_field(container.texts, key));
  }

  void transfer(const std::string& key, double& value) {
    const auto values = extract_elements<double>(key);
    if (values.size() != 1) throw_damaged_file(key + " is not one number");
    value = values[0];
  }

  template <class T>
  void transfer(const std::string& key, std::vector<T>& values, const Dimensions& shape = {}) {
    if (!container.tensors.contains(key)) return;
    const Dimensions& stored_shape = container.tensors[key].shape;
    if (shape.empty() ? stored_shape.size() != 1 : stored_shape != shape)
      throw_damaged_file(key + " has the wrong shape");
    values = extract_elements<T>(key);
  }

  template <class T>
  bool transfer_presence(const std::string& key, std::optional<T>& value) {
    if (contains(key)) value.emplace();
    return value.has_value();
  }

  /// Returns whether anything is stored under `key` or `key.part`.
  [[nodiscard]] bool contains(const std::string& key) const {
    const auto contains_key = [&](const auto& fields) {
      const auto next = fields.lower_bound(key);
      return next != fields.end() && (next->first == key || next->first.starts_with(key + "."));
    };
    return contains_key(container.texts) || contains_key(container.tensors);
  }

  void check_no_unknown_fields() const {
    const auto check_empty = [](const auto& fields) {
      if (!fields.empty())
        throw_damaged_file("it has the unknown field " + quote_excerpt(fields.begin()->first));
    };
    check_empty(container.texts);
    check_empty(container.tensors);
  }

 private:
  template <class T>
  static T extract_field(std::map<std::string, T>& fields, const std::string& key) {
    auto node = fields.extract(key);
    if (node.empty()) throw_damaged_file(key + " is missing");
    return std::move(node.mapped());
  }

  template <class T>
  std::vector<T> extract_elements(const std::string& key) {
    auto tensor = extract_field(container.tensors, key);
    auto* values = std::get_if<Owned<T>>(&tensor.elements);
    if (values == nullptr) throw_damaged_file(key + " has the wrong type");
    return std::move(*values);
  }
};

}  // namespace somite::detail
