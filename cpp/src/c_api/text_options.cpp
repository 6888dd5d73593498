#include "c_api/text_options.hpp"

#include <locale>
#include <optional>
#include <sstream>
#include <string>
#include <type_traits>
#include <vector>

#include "base/errors.hpp"
#include "model/option_fields.hpp"

namespace somite::detail {
namespace {

/// Each overload of `read` handles the options of one type.
struct OptionText {
  std::string_view name;
  std::string_view text;

  [[noreturn]] void throw_expected(const char* expected) const {
    throw_invalid_argument(name, " must be ", expected, ", but is '", text, "'");
  }

  /// Parses from `min_count` to `max_count` comma-separated numbers, whatever the global locale.
  template <class T>
  [[nodiscard]] std::vector<T> parse_numbers(std::size_t min_count, std::size_t max_count,
                                             const char* expected) const {
    std::istringstream stream{std::string(text) + ','};
    stream.imbue(std::locale::classic());
    std::vector<T> numbers;
    while (!(stream >> std::ws).eof()) {
      char separator = 0;
      if (!(stream >> numbers.emplace_back() >> separator) || separator != ',')
        throw_expected(expected);
    }
    // A stream wraps a negative number into an unsigned type.
    const bool is_wrapped = std::is_unsigned_v<T> && text.find('-') != std::string_view::npos;
    if (numbers.size() < min_count || numbers.size() > max_count || is_wrapped)
      throw_expected(expected);
    return numbers;
  }

  void read(bool& field) const {
    if (text != "true" && text != "false") throw_expected("true or false");
    field = text == "true";
  }
  void read(Shape& field) const {
    const auto sizes = parse_numbers<std::int64_t>(2, 2, "two integers, as in '10,12'");
    field = {sizes[0], sizes[1]};
  }
  void read(Range& field) const {
    const auto values = parse_numbers<double>(1, 2, "a number or a pair, as in '3,0.5'");
    field = {values[0], values.size() == 2 ? std::optional(values[1]) : std::nullopt};
  }
  void read(std::vector<double>& field) const {
    field = parse_numbers<double>(1, text.size(), "numbers separated by commas");
  }
  template <class T>
  void read(std::optional<T>& field) const {
    read(field.emplace());
  }
  template <class T>
  void read(T& field) const {
    if constexpr (std::is_enum_v<T>) {
      field = parse<T>(text);
    } else if constexpr (std::is_arithmetic_v<T>) {
      field = parse_numbers<T>(1, 1, std::is_integral_v<T> ? "an integer in range" : "a number")[0];
    } else {
      throw_invalid_argument(name,
                             " cannot be set from C; train in Python or C++, and load the map");
    }
  }
};

}  // namespace

void set_option(Options& options, std::string_view name, std::string_view text) {
  if (name == "device") {
    options.device = text;
    return;
  }
  bool is_known = false;
  std::string known_names;
  visit_option_fields(options, [&](const char* field_name, auto& field) {
    known_names.append(field_name).append(", ");
    if (name != field_name) return;
    OptionText{name, text}.read(field);
    is_known = true;
  });
  if (!is_known)
    throw_invalid_argument("there is no option '", name, "', expected one of ", known_names,
                           "device");
}

}  // namespace somite::detail
