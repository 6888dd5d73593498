// Timing, and the raw files through which the benchmark passes rows and results.
#pragma once

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <limits>
#include <somite/somite.hpp>
#include <vector>

using Clock = std::chrono::steady_clock;

inline double get_elapsed_seconds(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

/// Repeats like `measure_call` in measure.py. `setup` creates each run's map, and is not timed.
template <class Setup, class Call>
double measure_best_seconds(const Setup& setup, const Call& call) {
  double best = std::numeric_limits<double>::infinity();
  const auto first_start = Clock::now();
  for (int run_count = 0; get_elapsed_seconds(first_start) < (run_count < 5 ? 1.5 : 0.3);
       ++run_count) {
    somite::SOM som = setup();
    const auto start = Clock::now();
    call(som);
    best = std::min(best, get_elapsed_seconds(start));
  }
  return best;
}

inline std::vector<float> read_floats(const std::filesystem::path& path) {
  const auto bytes = std::filesystem::file_size(path);
  std::vector<float> values(bytes / sizeof(float));
  std::ifstream file(path, std::ios::binary);
  file.exceptions(std::ios::failbit);
  file.read(reinterpret_cast<char*>(values.data()), static_cast<std::streamsize>(bytes));
  return values;
}

template <class T>
void write_values(const std::filesystem::path& path, const std::vector<T>& values) {
  std::ofstream file(path, std::ios::binary);
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file.write(reinterpret_cast<const char*>(values.data()),
             static_cast<std::streamsize>(values.size() * sizeof(T)));
}
