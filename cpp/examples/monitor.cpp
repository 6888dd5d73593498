// Trains a map on the normal states of a simulated pump, saves it, and uses the saved map to detect
// an anomalous measurement.
#include <algorithm>
#include <array>
#include <cstdint>
#include <exception>
#include <iostream>
#include <random>
#include <somite/somite.hpp>
#include <vector>

namespace {

constexpr std::int64_t sensor_count = 3;
using Measurement = std::array<float, sensor_count>;

// Speed in rpm, pressure in bar and temperature in degrees, at a load between 0 and 1.
Measurement simulate_measurement(float load) {
  return {600 + 2400 * load, 1 + 5 * load * load, 30 + 45 * load};
}

std::vector<float> simulate_log(std::int64_t row_count) {
  std::mt19937 random(1);
  std::uniform_real_distribution<float> load(0, 1);
  std::normal_distribution<float> noise(1, 0.02F);
  std::vector<float> log;
  for (std::int64_t i = 0; i < row_count; ++i) {
    for (const float value : simulate_measurement(load(random)))
      log.push_back(value * noise(random));
  }
  return log;
}

// Saves a map, and returns the 99.9th percentile of the training rows' distances.
double train_map(const char* path) {
  constexpr std::int64_t row_count = 20'000;
  const std::vector<float> log = simulate_log(row_count);
  const auto rows = somite::Rows::dense(log.data(), row_count, sensor_count);

  somite::SOM som({.shape = somite::Shape{6, 24}, .scale = somite::Scale::standard});
  som.set_feature_names({"speed", "pressure", "temperature"}).fit(rows).save(path);
  std::cout << "quantization error " << som.quantization_error(rows) << '\n';

  std::vector<double> distances(row_count);
  std::vector<std::int64_t> units(row_count);
  som.nearest(rows, 1, distances, units);
  const auto threshold = distances.begin() + row_count * 999 / 1000;
  std::nth_element(distances.begin(), threshold, distances.end());
  return *threshold;
}

bool is_normal(const somite::SOM& som, double threshold, const Measurement& measurement) {
  const somite::Match match = som.winner(measurement);
  const bool normal = match.distance <= threshold;
  std::cout << "unit " << match.unit << " at distance " << match.distance
            << (normal ? ": normal\n" : ": unusual\n");
  return normal;
}

}  // namespace

int main() try {
  const double threshold = train_map("pump.som");
  const auto som = somite::SOM::load("pump.som");

  // Each value is within its usual range, but the pressure is too low for the speed.
  Measurement anomaly = simulate_measurement(0.9F);
  anomaly[1] = 2;
  return is_normal(som, threshold, simulate_measurement(0.9F)) &&
                 !is_normal(som, threshold, anomaly)
             ? 0
             : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
