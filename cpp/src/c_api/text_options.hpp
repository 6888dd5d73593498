#pragma once

#include <somite/options.hpp>
#include <string_view>

namespace somite::detail {

/// Sets the option `name` from its value as text. Throws std::invalid_argument for an unknown name
/// or malformed text.
void set_option(Options& options, std::string_view name, std::string_view text);

}  // namespace somite::detail
