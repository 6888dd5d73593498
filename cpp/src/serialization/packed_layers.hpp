// Layers as flat vectors, which can be stored as tensors.
#pragma once

#include <somite/options.hpp>
#include <span>
#include <string>
#include <vector>

#include "serialization/container.hpp"

namespace somite::detail {

struct PackedLayers {
  PackedLayers() = default;
  explicit PackedLayers(const std::vector<Layer>& layers) {
    for (const Layer& layer : layers) {
      columns.insert(columns.end(), layer.columns.begin(), layer.columns.end());
      sizes.push_back(std::ssize(layer.columns));
      metrics.push_back(static_cast<std::uint8_t>(layer.metric));
      weights.push_back(layer.weight);
      normalizers.push_back(layer.normalizer.value_or(0));
    }
  }

  [[nodiscard]] std::vector<Layer> unpack() const {
    if (metrics.size() != sizes.size() || weights.size() != sizes.size() ||
        normalizers.size() != sizes.size())
      throw_damaged_file("the fields of the layers differ in length");
    std::vector<Layer> layers;
    std::span<const std::int64_t> remaining = columns;
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      if (sizes[i] < 0 || sizes[i] > std::ssize(remaining) || Metric{metrics[i]} > Metric::callable)
        throw_damaged_file("a layer has a wrong size or metric");
      layers.push_back(
          {{remaining.begin(), remaining.begin() + sizes[i]}, Metric{metrics[i]}, weights[i]});
      if (normalizers[i] != 0) layers.back().normalizer = normalizers[i];
      remaining = remaining.subspan(sizes[i]);
    }
    if (!remaining.empty()) throw_damaged_file("a layer has a wrong size or metric");
    return layers;
  }

  std::vector<std::int64_t> columns;
  std::vector<std::int64_t> sizes;
  std::vector<std::uint8_t> metrics;
  std::vector<double> weights;
  std::vector<double> normalizers;  ///< 0 where none is given.
};

/// Writes or reads, as the other `transfer_` functions do.
void transfer_layers(auto& file, const std::string& key, auto& layers) {
  file.transfer(key + ".columns", layers.columns);
  file.transfer(key + ".sizes", layers.sizes);
  file.transfer(key + ".metrics", layers.metrics);
  file.transfer(key + ".weights", layers.weights);
  file.transfer(key + ".normalizers", layers.normalizers);
}

}  // namespace somite::detail
