#pragma once

#include <sstream>
#include <stdexcept>

#include "base/compiler.hpp"

namespace somite::detail {

/// Throws std::invalid_argument whose message is the concatenation of `parts`.
template <class... Parts>
[[noreturn]] SOMITE_COLD void throw_invalid_argument(const Parts&... parts) {
  std::ostringstream message;
  (message << ... << parts);
  throw std::invalid_argument(message.str());
}

}  // namespace somite::detail
