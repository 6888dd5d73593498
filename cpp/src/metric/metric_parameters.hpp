// What defines a distance besides the metric's name and the column multipliers.
#pragma once

#include <memory>
#include <optional>
#include <somite/options.hpp>
#include <vector>

namespace somite::detail {

struct MetricParameters {
  std::vector<Layer> layers{};
  std::optional<std::int64_t> dtw_window{};
  std::shared_ptr<const MetricFunction> function{};
  std::vector<double> normalizers{};  ///< One per layer: given, inherited or fitted.
};

}  // namespace somite::detail
