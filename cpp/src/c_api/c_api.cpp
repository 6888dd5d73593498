// The C interface. It checks pointers and sizes, calls `SOM`, and converts exceptions to statuses.
#include <somite/somite.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <limits>
#include <new>
#include <somite/som.hpp>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/errors.hpp"
#include "c_api/text_options.hpp"

struct somite_som {
  somite::SOM map;
};

namespace {

using somite::Rows;
using somite::SOM;
using somite::detail::throw_invalid_argument;

// A fixed array, so that reporting a failed allocation needs no memory.
thread_local std::array<char, 8192> last_error{};

int record_error(somite_status status, std::string_view message) {
  std::size_t length = std::min(message.size(), last_error.size() - 1);
  // Truncation must not split a UTF-8 sequence.
  while (length > 0 && length < message.size() && (message[length] & 0xC0) == 0x80) --length;
  last_error[message.copy(last_error.data(), length)] = '\0';
  return status;
}

/// Converts the exception that is being handled.
int record_current_exception() noexcept {
  try {
    throw;
  } catch (const std::invalid_argument& error) {
    return record_error(SOMITE_INVALID_ARGUMENT, error.what());
  } catch (const std::length_error&) {
    return record_error(SOMITE_OUT_OF_MEMORY, "out of memory");
  } catch (const std::bad_alloc&) {
    return record_error(SOMITE_OUT_OF_MEMORY, "out of memory");
  } catch (const std::logic_error& error) {
    return record_error(SOMITE_INVALID_STATE, error.what());
  } catch (const std::filesystem::filesystem_error& error) {
    return record_error(SOMITE_FILE_ERROR, error.what());
  } catch (const std::exception& error) {
    return record_error(SOMITE_RUNTIME_ERROR, error.what());
  } catch (...) {
    return record_error(SOMITE_RUNTIME_ERROR, "unknown error");
  }
}

int run_call(const auto& body) noexcept {
  try {
    body();
    return SOMITE_OK;
  } catch (...) {
    return record_current_exception();
  }
}

template <class T>
T* require_pointer(T* pointer, const char* name) {
  if (pointer == nullptr) throw_invalid_argument(name, " is null");
  return pointer;
}

/// Calls `body` with the map in `som`.
int run_on_map(auto* som, const auto& body) noexcept {
  return run_call([&] { body(require_pointer(som, "som")->map); });
}

/// Sets `*som` to the map that `create` returns, or to null.
int run_constructor(somite_som** som, const auto& create) noexcept {
  return run_call([&] {
    *require_pointer(som, "som") = nullptr;
    *som = new somite_som{create()};  // NOLINT(*-unhandled-exception-at-new): `run_call` catches.
  });
}

template <class T>
std::span<T> view_buffer(T* data, const char* name, std::int64_t count, std::int64_t width = 1) {
  constexpr std::int64_t max_count = std::numeric_limits<std::int64_t>::max() / sizeof(T);
  if (count < 0 || width < 0 || width > max_count / std::max<std::int64_t>(count, 1))
    throw_invalid_argument(name, " has the invalid shape (", count, ", ", width, ")");
  if (count * width == 0) return {};
  return {require_pointer(data, name), static_cast<std::size_t>(count * width)};
}

template <class T>
Rows view_rows(const T* rows, std::int64_t row_count, std::int64_t column_count,
               const double* weights = nullptr) {
  view_buffer(rows, "rows", row_count, column_count);
  const Rows view = Rows::dense(rows, row_count, column_count);
  return weights != nullptr ? view.weighted(view_buffer(weights, "weights", row_count)) : view;
}

void copy_values(const std::vector<double>& values, double* out, const char* name,
                 std::int64_t size) {
  if (size != std::ssize(values))
    throw_invalid_argument(name, " has size ", size, ", expected ", values.size());
  std::ranges::copy(values, require_pointer(out, name));
}

void check_index(std::int64_t index, const char* name, std::int64_t count) {
  if (index < 0 || index >= count)
    throw_invalid_argument(name, " is ", index, ", expected an index below ", count);
}

std::int64_t count_features(const SOM& map) {
  const auto& columns = map.options().encoding.columns;
  return columns.empty() ? map.columns() : std::ssize(columns);
}

somite::Cell convert_cell(const somite_cell& cell, bool is_list) {
  if (cell.text != nullptr) return std::string_view(cell.text);
  const auto values = view_buffer(cell.values, "a cell's values", cell.value_count);
  if (values.empty()) return {};
  if (values.size() == 1 && !is_list) return values[0];
  return values;
}

std::filesystem::path decode_path(const char* path) {
  const std::string_view text = require_pointer(path, "path");
  return std::u8string(text.begin(), text.end());
}

/// In C, 0 stands for an absent value.
template <class T>
std::optional<T> to_optional(T value) {
  return value != 0 ? std::optional(value) : std::nullopt;
}

somite::ClusterOptions make_cluster_options(std::int64_t cluster_count, const char* method) {
  somite::ClusterOptions options{.n_clusters = to_optional(cluster_count)};
  if (method != nullptr) options.method = somite::parse<somite::ClusterMethod>(method);
  return options;
}

}  // namespace

const char* somite_get_version() { return SOMITE_VERSION; }

const char* somite_get_last_error() { return last_error.data(); }

int somite_create(const char* const* names, const char* const* values, int64_t option_count,
                  somite_som** som) {
  return run_constructor(som, [&] {
    view_buffer(names, "names", option_count);
    view_buffer(values, "values", option_count);
    somite::Options options;
    for (std::int64_t i = 0; i < option_count; ++i) {
      somite::detail::set_option(options, require_pointer(names[i], "an element of names"),
                                 require_pointer(values[i], "an element of values"));
    }
    return SOM(std::move(options));
  });
}

int somite_load(const char* path, somite_som** som) {
  return run_constructor(som, [&] { return SOM::load(decode_path(path)); });
}

int somite_save(const somite_som* som, const char* path) {
  return run_on_map(som, [&](const SOM& map) { map.save(decode_path(path)); });
}

void somite_free(somite_som* som) { delete som; }

int somite_get_shape(const somite_som* som, int64_t* row_count, int64_t* col_count) {
  return run_on_map(som, [&](const SOM& map) {
    *require_pointer(row_count, "row_count") = map.grid().shape().rows;
    *require_pointer(col_count, "col_count") = map.grid().shape().cols;
  });
}

int somite_get_column_count(const somite_som* som, int64_t* column_count) {
  return run_on_map(
      som, [&](const SOM& map) { *require_pointer(column_count, "column_count") = map.columns(); });
}

int somite_get_codebook(const somite_som* som, double* values, int64_t value_count) {
  return run_on_map(som, [&](const SOM& map) {
    copy_values(map.codebook_values(), values, "values", value_count);
  });
}

int somite_get_feature_count(const somite_som* som, int64_t* feature_count) {
  return run_on_map(som, [&](const SOM& map) {
    *require_pointer(feature_count, "feature_count") = count_features(map);
  });
}

int somite_get_feature_name(const somite_som* som, int64_t feature, const char** name) {
  return run_on_map(som, [&](const SOM& map) {
    check_index(feature, "feature", count_features(map));
    const std::vector<std::string>& names = map.feature_names();
    *require_pointer(name, "name") = names.empty() ? nullptr : names[feature].c_str();
  });
}

int somite_encode_row(const somite_som* som, const somite_cell* cells, int64_t cell_count,
                      double* row, int64_t column_count) {
  return run_on_map(som, [&](const SOM& map) {
    if (cell_count != count_features(map))
      throw_invalid_argument("cell_count is ", cell_count, ", expected ", count_features(map));
    const somite::Encoding& encoding = map.options().encoding;
    std::vector<somite::Cell> converted;
    for (const somite_cell& cell : view_buffer(cells, "cells", cell_count)) {
      const bool is_list = !encoding.columns.empty() &&
                           encoding.columns[converted.size()].kind == somite::ColumnKind::list;
      converted.push_back(convert_cell(cell, is_list));
    }
    copy_values(encoding.encode_row(converted), row, "row", column_count);
  });
}

int somite_get_cluster_count(const somite_som* som, int64_t* cluster_count) {
  return run_on_map(som, [&](const SOM& map) {
    *require_pointer(cluster_count, "cluster_count") = std::ssize(map.cluster_names());
  });
}

int somite_get_cluster_name(const somite_som* som, int64_t cluster, const char** name) {
  return run_on_map(som, [&](const SOM& map) {
    const std::vector<std::string>& names = map.cluster_names();
    check_index(cluster, "cluster", std::ssize(names));
    *require_pointer(name, "name") = names[cluster].c_str();
  });
}

int somite_set_outlier_threshold(somite_som* som, double threshold) {
  return run_on_map(som, [&](SOM& map) { map.set_outlier_threshold(threshold); });
}

// The functions that take rows, for one element type.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define SOMITE_DEFINE_ROW_FUNCTIONS(suffix, T)                                                     \
  int somite_fit_##suffix(somite_som* som, const T* rows, int64_t row_count, int64_t column_count, \
                          const double* weights) {                                                 \
    return run_on_map(                                                                             \
        som, [&](SOM& map) { map.fit(view_rows(rows, row_count, column_count, weights)); });       \
  }                                                                                                \
  int somite_partial_fit_##suffix(somite_som* som, const T* rows, int64_t row_count,               \
                                  int64_t column_count, const double* weights, double half_life) { \
    return run_on_map(som, [&](SOM& map) {                                                         \
      map.partial_fit(view_rows(rows, row_count, column_count, weights), to_optional(half_life));  \
    });                                                                                            \
  }                                                                                                \
  int somite_fit_clusters_##suffix(somite_som* som, const T* rows, int64_t row_count,              \
                                   int64_t column_count, const double* weights,                    \
                                   int64_t cluster_count, const char* method) {                    \
    return run_on_map(som, [&](SOM& map) {                                                         \
      map.fit_clusters(view_rows(rows, row_count, column_count, weights),                          \
                       make_cluster_options(cluster_count, method));                               \
    });                                                                                            \
  }                                                                                                \
  int somite_predict_##suffix(const somite_som* som, const T* rows, int64_t row_count,             \
                              int64_t column_count, int64_t* units) {                              \
    return run_on_map(som, [&](const SOM& map) {                                                   \
      map.predict(view_rows(rows, row_count, column_count),                                        \
                  view_buffer(units, "units", row_count));                                         \
    });                                                                                            \
  }                                                                                                \
  int somite_nearest_##suffix(const somite_som* som, const T* rows, int64_t row_count,             \
                              int64_t column_count, int64_t k, double* distances,                  \
                              int64_t* units) {                                                    \
    return run_on_map(som, [&](const SOM& map) {                                                   \
      map.nearest(view_rows(rows, row_count, column_count), k,                                     \
                  view_buffer(distances, "distances", row_count, k),                               \
                  view_buffer(units, "units", row_count, k));                                      \
    });                                                                                            \
  }                                                                                                \
  int somite_distances_##suffix(const somite_som* som, const T* rows, int64_t row_count,           \
                                int64_t column_count, double* distances, int64_t distance_count) { \
    return run_on_map(som, [&](const SOM& map) {                                                   \
      map.distances(view_rows(rows, row_count, column_count),                                      \
                    view_buffer(distances, "distances", distance_count));                          \
    });                                                                                            \
  }                                                                                                \
  int somite_predict_cluster_##suffix(const somite_som* som, const T* rows, int64_t row_count,     \
                                      int64_t column_count, int64_t* clusters) {                   \
    return run_on_map(som, [&](const SOM& map) {                                                   \
      map.predict_cluster(view_rows(rows, row_count, column_count),                                \
                          view_buffer(clusters, "clusters", row_count));                           \
    });                                                                                            \
  }                                                                                                \
  int somite_predict_outlier_##suffix(const somite_som* som, const T* rows, int64_t row_count,     \
                                      int64_t column_count, bool* flags) {                         \
    return run_on_map(som, [&](const SOM& map) {                                                   \
      map.predict_outlier(view_rows(rows, row_count, column_count),                                \
                          view_buffer(flags, "flags", row_count));                                 \
    });                                                                                            \
  }
// NOLINTEND(bugprone-macro-parentheses)

SOMITE_DEFINE_ROW_FUNCTIONS(f32, float)
SOMITE_DEFINE_ROW_FUNCTIONS(f64, double)
