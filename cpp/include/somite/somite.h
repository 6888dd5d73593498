// The C interface of somite: valid C99 and C++.
//
// Matrices are contiguous and row-major, and NaN marks a missing value. The caller owns every
// buffer. A pointer may be null only where that is stated, or if its buffer has no elements. Text,
// paths included, is UTF-8.
//
// A function that returns `int` returns a `somite_status`. After a failure the map is unchanged,
// and `somite_get_last_error` gives the cause. Any number of threads may pass one map as `const`
// concurrently; a function that takes a non-const map needs exclusive access to it.
#pragma once

// NOLINTBEGIN(modernize-*)
#include <stdbool.h>
#include <stdint.h>

#include <somite/export.hpp>

#ifdef __cplusplus
extern "C" {
#endif

/// A self-organizing map.
typedef struct somite_som somite_som;

/// The value of one source column in one row. With all fields 0, it is a missing value.
typedef struct {
  const char* text;      ///< The level of a text column, or null.
  const double* values;  ///< If `text` is null: one number, or the values of a list column.
  int64_t value_count;   ///< The number of `values`.
} somite_cell;

/// The result of a call.
enum somite_status {
  SOMITE_OK = 0,                ///< Success.
  SOMITE_INVALID_ARGUMENT = 1,  ///< A null pointer, a bad size or value, or a damaged model file.
  SOMITE_INVALID_STATE = 2,     ///< The map lacks a codebook, clusters or an outlier threshold.
  SOMITE_FILE_ERROR = 3,        ///< A file cannot be read or written.
  SOMITE_OUT_OF_MEMORY = 4,     ///< An allocation failed.
  SOMITE_RUNTIME_ERROR = 5      ///< Any other failure, such as an unusable device.
};

/// Returns the library's version.
SOMITE_API const char* somite_get_version(void);
/// Returns the message of the calling thread's last failure, or "". Its next failure overwrites it.
SOMITE_API const char* somite_get_last_error(void);

/// Creates an unfitted map, with the option `names[i]` set to `values[i]`. The names are Python's
/// parameters. Values are text, such as "hex", "true", "20" or "10,12". On failure `*som` is null.
SOMITE_API int somite_create(const char* const* names, const char* const* values,
                             int64_t option_count, somite_som** som);
/// Reads a model file. On failure `*som` is null.
SOMITE_API int somite_load(const char* path, somite_som** som);
/// Writes a model file, replacing any existing one atomically.
SOMITE_API int somite_save(const somite_som* som, const char* path);
/// Destroys `som`, which may be null.
SOMITE_API void somite_free(somite_som* som);

/// Trains the map, replacing any earlier fit. `weights` has one value per row, or is null.
SOMITE_API int somite_fit_f32(somite_som* som, const float* rows, int64_t row_count,
                              int64_t column_count, const double* weights);
/// The same for float64 rows.
SOMITE_API int somite_fit_f64(somite_som* som, const double* rows, int64_t row_count,
                              int64_t column_count, const double* weights);
/// Updates the map with more rows. In batch training, the weight of earlier rows halves every
/// `half_life` rows, or never if it is 0.
SOMITE_API int somite_partial_fit_f32(somite_som* som, const float* rows, int64_t row_count,
                                      int64_t column_count, const double* weights,
                                      double half_life);
/// The same for float64 rows.
SOMITE_API int somite_partial_fit_f64(somite_som* som, const double* rows, int64_t row_count,
                                      int64_t column_count, const double* weights,
                                      double half_life);

/// Writes the number of rows and columns of units. A unit's index is `row * col_count + col`.
SOMITE_API int somite_get_shape(const somite_som* som, int64_t* row_count, int64_t* col_count);
/// Writes the number of columns that the map's rows have.
SOMITE_API int somite_get_column_count(const somite_som* som, int64_t* column_count);
/// Writes the units' vectors. `value_count` must be the unit count times the column count.
SOMITE_API int somite_get_codebook(const somite_som* som, double* values, int64_t value_count);

/// Writes the number of columns of the table that the map was trained on. It differs from the
/// column count if that table had categories or lists.
SOMITE_API int somite_get_feature_count(const somite_som* som, int64_t* feature_count);
/// Writes a pointer to a source column's name, or null if the table had no names. It is valid until
/// the map is changed or freed.
SOMITE_API int somite_get_feature_name(const somite_som* som, int64_t feature, const char** name);
/// Converts one cell per source column to a row of `column_count` values, which the functions that
/// take rows accept. An unknown level is a missing value.
SOMITE_API int somite_encode_row(const somite_som* som, const somite_cell* cells,
                                 int64_t cell_count, double* row, int64_t column_count);

/// Writes each row's winner, or -1 for a row without an observed value.
SOMITE_API int somite_predict_f32(const somite_som* som, const float* rows, int64_t row_count,
                                  int64_t column_count, int64_t* units);
/// The same for float64 rows.
SOMITE_API int somite_predict_f64(const somite_som* som, const double* rows, int64_t row_count,
                                  int64_t column_count, int64_t* units);
/// Writes the distances and indices of each row's `k` nearest units: `row_count * k` of each.
SOMITE_API int somite_nearest_f32(const somite_som* som, const float* rows, int64_t row_count,
                                  int64_t column_count, int64_t k, double* distances,
                                  int64_t* units);
/// The same for float64 rows.
SOMITE_API int somite_nearest_f64(const somite_som* som, const double* rows, int64_t row_count,
                                  int64_t column_count, int64_t k, double* distances,
                                  int64_t* units);
/// Writes each row's distance to each unit. `distance_count` must be `row_count` times the unit
/// count.
SOMITE_API int somite_distances_f32(const somite_som* som, const float* rows, int64_t row_count,
                                    int64_t column_count, double* distances,
                                    int64_t distance_count);
/// The same for float64 rows.
SOMITE_API int somite_distances_f64(const somite_som* som, const double* rows, int64_t row_count,
                                    int64_t column_count, double* distances,
                                    int64_t distance_count);

/// Clusters the units and stores the result. If `cluster_count` is 0, the method chooses it.
/// `method` is a name that Python's `fit_clusters` accepts, or null for "graph".
SOMITE_API int somite_fit_clusters_f32(somite_som* som, const float* rows, int64_t row_count,
                                       int64_t column_count, const double* weights,
                                       int64_t cluster_count, const char* method);
/// The same for float64 rows.
SOMITE_API int somite_fit_clusters_f64(somite_som* som, const double* rows, int64_t row_count,
                                       int64_t column_count, const double* weights,
                                       int64_t cluster_count, const char* method);
/// Writes the number of stored clusters.
SOMITE_API int somite_get_cluster_count(const somite_som* som, int64_t* cluster_count);
/// Writes a pointer to a cluster's name, which is valid until the map is changed or freed.
SOMITE_API int somite_get_cluster_name(const somite_som* som, int64_t cluster, const char** name);
/// Writes each row's cluster, or -1 for a row without an observed value.
SOMITE_API int somite_predict_cluster_f32(const somite_som* som, const float* rows,
                                          int64_t row_count, int64_t column_count,
                                          int64_t* clusters);
/// The same for float64 rows.
SOMITE_API int somite_predict_cluster_f64(const somite_som* som, const double* rows,
                                          int64_t row_count, int64_t column_count,
                                          int64_t* clusters);

/// Stores the distance above which a row is an outlier. A loaded map may already have one.
SOMITE_API int somite_set_outlier_threshold(somite_som* som, double threshold);
/// Writes, for each row, whether its distance to its winner exceeds the threshold.
SOMITE_API int somite_predict_outlier_f32(const somite_som* som, const float* rows,
                                          int64_t row_count, int64_t column_count, bool* flags);
/// The same for float64 rows.
SOMITE_API int somite_predict_outlier_f64(const somite_som* som, const double* rows,
                                          int64_t row_count, int64_t column_count, bool* flags);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*)
