// Tests the C interface from C99, against distances that this file computes itself.
#include <math.h>
#include <somite/somite.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROW_COUNT = 120, COLUMN_COUNT = 3, UNIT_COUNT = 20, GROUP_COUNT = 3 };

static float rows_f32[ROW_COUNT * COLUMN_COUNT];
static double rows_f64[ROW_COUNT * COLUMN_COUNT];
static double codebook[UNIT_COUNT * COLUMN_COUNT];
static double distances[ROW_COUNT * UNIT_COUNT];
static int64_t indices[ROW_COUNT * 2];
static bool flags[ROW_COUNT];

static void check_condition(bool condition, const char* expression, int line) {
  if (condition) return;
  fprintf(stderr, "line %d: %s\nlast error: %s\n", line, expression, somite_get_last_error());
  exit(EXIT_FAILURE);
}
#define CHECK(condition) check_condition(condition, #condition, __LINE__)
#define CHECK_OK(call) CHECK((call) == SOMITE_OK)
#define CHECK_ERROR(call, status, text) \
  CHECK((call) == (status) && strstr(somite_get_last_error(), text) != NULL)
#define CHECK_INVALID(call, text) CHECK_ERROR(call, SOMITE_INVALID_ARGUMENT, text)
// Calls the float32 or the float64 form of a function on all rows.
#define CALL_ON_ROWS(function, is_f64, som, ...)                                  \
  ((is_f64) ? function##_f64(som, rows_f64, ROW_COUNT, COLUMN_COUNT, __VA_ARGS__) \
            : function##_f32(som, rows_f32, ROW_COUNT, COLUMN_COUNT, __VA_ARGS__))

// Row `i` is in group `i % GROUP_COUNT`, and the groups are far apart.
static void generate_rows(void) {
  uint32_t state = 1;
  for (int i = 0; i < ROW_COUNT * COLUMN_COUNT; ++i) {
    state = state * 1664525U + 1013904223U;
    const bool is_group_axis = i / COLUMN_COUNT % GROUP_COUNT == i % COLUMN_COUNT;
    rows_f64[i] = rows_f32[i] = (float)(state >> 16) / 65536 + (is_group_axis ? 20 : 0);
  }
}

static somite_som* train_map(bool is_f64) {
  const char* names[] = {"shape", "grid", "sigma", "epochs", "toroidal", "n_threads", "device"};
  const char* values[] = {"4, 5", "hex", "2,0.3", "8", "false", "1", "cpu"};
  somite_som* som = NULL;
  CHECK_OK(somite_create(names, values, 7, &som));
  CHECK_OK(CALL_ON_ROWS(somite_fit, is_f64, som, NULL));
  CHECK_OK(somite_get_codebook(som, codebook, UNIT_COUNT * COLUMN_COUNT));
  return som;
}

static double compute_squared_distance(int row, int64_t unit) {
  double sum = 0;
  for (int c = 0; c < COLUMN_COUNT; ++c) {
    const double difference = rows_f64[row * COLUMN_COUNT + c] - codebook[unit * COLUMN_COUNT + c];
    sum += difference * difference;
  }
  return sum;
}

// Returns the nearest unit other than `excluded_unit`.
static int64_t find_nearest_unit(int row, int64_t excluded_unit) {
  int64_t nearest = -1;
  for (int64_t unit = 0; unit < UNIT_COUNT; ++unit) {
    if (unit == excluded_unit) continue;
    if (nearest < 0 || compute_squared_distance(row, unit) < compute_squared_distance(row, nearest))
      nearest = unit;
  }
  return nearest;
}

static bool is_close(double a, double b) { return a - b < 1e-9 && b - a < 1e-9; }

static bool is_distance(double distance, int row, int64_t unit) {
  return is_close(distance * distance, compute_squared_distance(row, unit));
}

static void test_queries_match_brute_force(bool is_f64) {
  somite_som* som = train_map(is_f64);
  int64_t sizes[3];
  CHECK_OK(somite_get_shape(som, &sizes[0], &sizes[1]));
  CHECK_OK(somite_get_column_count(som, &sizes[2]));
  CHECK(sizes[0] == 4 && sizes[1] == 5 && sizes[2] == COLUMN_COUNT);

  CHECK_OK(CALL_ON_ROWS(somite_predict, is_f64, som, indices));
  for (int i = 0; i < ROW_COUNT; ++i) CHECK(indices[i] == find_nearest_unit(i, -1));
  CHECK_OK(CALL_ON_ROWS(somite_nearest, is_f64, som, 2, distances, indices));
  for (int i = 0; i < 2 * ROW_COUNT; ++i) {
    CHECK(indices[i] == find_nearest_unit(i / 2, i % 2 == 0 ? -1 : indices[i - 1]));
    CHECK(is_distance(distances[i], i / 2, indices[i]));
  }
  CHECK_OK(CALL_ON_ROWS(somite_distances, is_f64, som, distances, ROW_COUNT * UNIT_COUNT));
  for (int i = 0; i < ROW_COUNT * UNIT_COUNT; ++i)
    CHECK(is_distance(distances[i], i / UNIT_COUNT, i % UNIT_COUNT));

  const double missing[COLUMN_COUNT] = {NAN, NAN, NAN};
  CHECK_OK(somite_predict_f64(som, missing, 1, COLUMN_COUNT, indices));
  CHECK(indices[0] == -1);
  CHECK_OK(somite_predict_f32(som, NULL, 0, COLUMN_COUNT, NULL));
  somite_free(som);
}

static void test_clusters_and_outliers_survive_saving(bool is_f64) {
  const char* path = "c-\xC3\xA9-\xE5\x9C\xB0\xE5\x9B\xB3.som";
  somite_som* som = train_map(is_f64);
  CHECK_OK(CALL_ON_ROWS(somite_fit_clusters, is_f64, som, NULL, GROUP_COUNT, NULL));
  CHECK_OK(somite_set_outlier_threshold(som, 0.5));
  CHECK_OK(somite_save(som, path));
  somite_free(som);
  CHECK_OK(somite_load(path, &som));

  int64_t cluster_count = 0;
  const char* name = NULL;
  CHECK_OK(somite_get_cluster_count(som, &cluster_count));
  CHECK_OK(somite_get_cluster_name(som, 2, &name));
  CHECK(cluster_count == GROUP_COUNT && strcmp(name, "2") == 0);
  CHECK_INVALID(somite_get_cluster_name(som, GROUP_COUNT, &name), "cluster is 3");
  CHECK_INVALID(somite_get_cluster_name(som, 0, NULL), "name is null");
  CHECK_OK(CALL_ON_ROWS(somite_predict_cluster, is_f64, som, indices));
  CHECK(indices[0] != indices[1] && indices[1] != indices[2] && indices[0] != indices[2]);
  for (int i = 0; i < ROW_COUNT; ++i) CHECK(indices[i] == indices[i % GROUP_COUNT]);

  int outlier_count = 0;
  CHECK_OK(CALL_ON_ROWS(somite_predict_outlier, is_f64, som, flags));
  for (int i = 0; i < ROW_COUNT; ++i) {
    CHECK(flags[i] == (compute_squared_distance(i, find_nearest_unit(i, -1)) > 0.25));
    outlier_count += flags[i];
  }
  CHECK(outlier_count > 0 && outlier_count < ROW_COUNT);
  somite_free(som);
}

// A map of one unit is the weighted mean of its rows.
static void test_partial_fit_applies_weights_and_half_life(void) {
  const char* name = "shape";
  const char* value = "1,1";
  const double first_rows[] = {0, 4};
  const double weights[] = {3, 1};
  const double second_row = 6;
  const float third_row = 9;
  double mean = 0;
  somite_som* som = NULL;
  CHECK_OK(somite_create(&name, &value, 1, &som));
  CHECK_OK(somite_fit_f64(som, first_rows, 2, 1, weights));
  CHECK_OK(somite_partial_fit_f64(som, &second_row, 1, 1, NULL, 0));
  CHECK_OK(somite_get_codebook(som, &mean, 1));
  CHECK(is_close(mean, 10.0 / 5));
  CHECK_OK(somite_partial_fit_f32(som, &third_row, 1, 1, NULL, 1));
  CHECK_OK(somite_get_codebook(som, &mean, 1));
  CHECK(is_close(mean, (10.0 / 2 + 9) / (5.0 / 2 + 1)));
  somite_free(som);
}

static void test_encode_row_copies_numbers_and_rejects_other_cells(void) {
  somite_som* som = train_map(true);
  const double numbers[] = {1.5, 2.5};
  somite_cell cells[] = {{NULL, numbers, 1}, {NULL, NULL, 0}, {NULL, numbers + 1, 1}};
  double row[COLUMN_COUNT];
  const char* name = "";
  CHECK_OK(somite_get_feature_count(som, indices));
  CHECK_OK(somite_get_feature_name(som, 2, &name));
  CHECK(indices[0] == COLUMN_COUNT && name == NULL);
  CHECK_OK(somite_encode_row(som, cells, 3, row, COLUMN_COUNT));
  CHECK(row[0] == 1.5 && row[1] != row[1] && row[2] == 2.5);

  CHECK_INVALID(somite_get_feature_name(som, -1, &name), "feature is -1");
  CHECK_INVALID(somite_encode_row(som, cells, 2, row, 2), "cell_count is 2, expected 3");
  CHECK_INVALID(somite_encode_row(som, cells, 3, row, 2), "row has size 2, expected 3");
  CHECK_INVALID(somite_encode_row(som, NULL, 3, row, 3), "cells is null");
  cells[1].value_count = 1;
  CHECK_INVALID(somite_encode_row(som, cells, 3, row, 3), "values is null");
  cells[1].text = "red";
  CHECK_INVALID(somite_encode_row(som, cells, 3, row, 3), "cell 1 must be a number");
  somite_free(som);
}

static void test_create_rejects_invalid_options(void) {
  const char* cases[][3] = {{"radius", "2", "no option 'radius'"},
                            {"shape", "4x5", "shape must be two integers"},
                            {"shape", "4", "shape must be two integers"},
                            {"shape", "0,5", "shape"},
                            {"sigma", "1,2,3", "sigma must be"},
                            {"sigma", "", "sigma must be"},
                            {"epochs", "2.5", "epochs must be an integer"},
                            {"epochs", "99999999999999999999", "epochs must be an integer"},
                            {"random_state", "-1", "random_state must be"},
                            {"feature_weight", "1,,2", "feature_weight must be"},
                            {"toroidal", "yes", "true or false"},
                            {"grid", "square", "hex"},
                            {"steps", "100", "steps"},
                            {"device", "tpu", "device must be"},
                            {NULL, "1", "names is null"},
                            {"epochs", NULL, "values is null"}};
  for (size_t i = 0; i < sizeof cases / sizeof cases[0]; ++i) {
    somite_som* som = (somite_som*)cases;
    CHECK_INVALID(somite_create(&cases[i][0], &cases[i][1], 1, &som), cases[i][2]);
    CHECK(som == NULL);
  }
}

static void test_invalid_calls_return_errors_and_keep_map(bool is_f64) {
  somite_som* som = NULL;
  CHECK_INVALID(somite_create(NULL, NULL, 0, NULL), "som is null");
  CHECK_INVALID(somite_create(NULL, NULL, 1, &som), "names is null");
  CHECK_INVALID(somite_create(NULL, NULL, -1, &som), "invalid shape");
  CHECK_OK(somite_create(NULL, NULL, 0, &som));
  CHECK_ERROR(CALL_ON_ROWS(somite_predict, is_f64, som, indices), SOMITE_INVALID_STATE, "fit");
  CHECK_ERROR(somite_save(som, "unfitted.som"), SOMITE_INVALID_STATE, "fit");
  somite_free(som);
  somite_free(NULL);

  som = train_map(is_f64);
  CHECK_ERROR(somite_get_cluster_count(som, indices), SOMITE_INVALID_STATE, "clusters");
  CHECK_ERROR(CALL_ON_ROWS(somite_predict_outlier, is_f64, som, flags), SOMITE_INVALID_STATE,
              "threshold");
  CHECK_INVALID(CALL_ON_ROWS(somite_fit, is_f64, NULL, NULL), "som is null");
  CHECK_INVALID(CALL_ON_ROWS(somite_predict, is_f64, NULL, indices), "som is null");
  CHECK_INVALID(CALL_ON_ROWS(somite_predict, is_f64, som, NULL), "units is null");
  CHECK_INVALID(CALL_ON_ROWS(somite_predict_cluster, is_f64, som, NULL), "clusters is null");
  CHECK_INVALID(CALL_ON_ROWS(somite_predict_outlier, is_f64, som, NULL), "flags is null");
  CHECK_INVALID(CALL_ON_ROWS(somite_nearest, is_f64, som, 1, NULL, indices), "distances is null");
  CHECK_INVALID(CALL_ON_ROWS(somite_nearest, is_f64, som, 0, distances, indices), "k ");
  CHECK_INVALID(CALL_ON_ROWS(somite_nearest, is_f64, som, INT64_MAX, distances, indices), "shape");
  CHECK_INVALID(CALL_ON_ROWS(somite_distances, is_f64, som, distances, 7), "7");
  CHECK_INVALID(CALL_ON_ROWS(somite_fit_clusters, is_f64, som, NULL, -1, "ward"), "-1");
  CHECK_INVALID(CALL_ON_ROWS(somite_fit_clusters, is_f64, som, NULL, 0, "kmeans"), "kmeans");
  CHECK_INVALID(CALL_ON_ROWS(somite_partial_fit, is_f64, som, NULL, -1), "half_life");
  CHECK_INVALID(somite_fit_f32(som, NULL, 1, 1, NULL), "rows is null");
  CHECK_INVALID(somite_fit_f32(som, rows_f32, -1, 1, NULL), "invalid shape (-1, 1)");
  CHECK_INVALID(somite_fit_f64(som, rows_f64, INT64_MAX / 2, 3, NULL), "invalid shape");
  CHECK_INVALID(somite_fit_f64(som, rows_f64, 0, INT64_MAX, NULL), "invalid shape");
  CHECK_INVALID(somite_fit_f64(som, NULL, 0, 3, NULL), "rows");
  CHECK_INVALID(somite_fit_f64(som, NULL, 3, 0, NULL), "column");
  CHECK_INVALID(somite_predict_f32(som, rows_f32, 1, 2, indices), "column");
  CHECK_INVALID(somite_get_codebook(som, codebook, 1), "values has size 1, expected 60");
  CHECK_INVALID(somite_get_codebook(som, NULL, 60), "values is null");
  CHECK_INVALID(somite_get_shape(som, indices, NULL), "col_count is null");
  CHECK_INVALID(somite_get_column_count(som, NULL), "column_count is null");
  CHECK_INVALID(somite_set_outlier_threshold(som, NAN), "threshold");
  CHECK_INVALID(somite_save(som, NULL), "path is null");
  CHECK_ERROR(somite_save(som, "absent/map.som"), SOMITE_FILE_ERROR, "map.som");

  CHECK_OK(somite_get_codebook(som, distances, UNIT_COUNT * COLUMN_COUNT));
  for (int i = 0; i < UNIT_COUNT * COLUMN_COUNT; ++i) CHECK(distances[i] == codebook[i]);
  somite_free(som);
}

static int load_bytes(const unsigned char* bytes, size_t size) {
  FILE* file = fopen("c-damaged.som", "wb");
  CHECK(file != NULL && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
  somite_som* som = NULL;
  const int status = somite_load("c-damaged.som", &som);
  CHECK((som != NULL) == (status == SOMITE_OK));
  somite_free(som);
  return status;
}

static void test_load_rejects_missing_and_damaged_files(void) {
  static unsigned char bytes[1 << 16];
  FILE* file = fopen(SOMITE_TEST_MODELS "/v1-batch.som", "rb");
  CHECK(file != NULL);
  const size_t size = fread(bytes, 1, sizeof bytes, file);
  fclose(file);
  CHECK_OK(load_bytes(bytes, size));
  for (size_t offset = 0; offset < size; offset += size / 40) {
    CHECK_INVALID(load_bytes(bytes, offset), "c-damaged.som");
    bytes[offset] ^= 0x10;
    CHECK_INVALID(load_bytes(bytes, size), "c-damaged.som");
    bytes[offset] ^= 0x10;
  }

  somite_som* som = NULL;
  CHECK_INVALID(somite_load(NULL, &som), "path is null");
  CHECK_ERROR(somite_load("absent-\xC3\xA9.som", &som), SOMITE_FILE_ERROR, "absent-\xC3\xA9.som");
  // The message for this path is truncated.
  memset(bytes, 'a', sizeof bytes - 1);
  CHECK_ERROR(somite_load((const char*)bytes, &som), SOMITE_FILE_ERROR, "cannot read");
}

int main(void) {
  CHECK(strcmp(somite_get_last_error(), "") == 0 && strchr(somite_get_version(), '.') != NULL);
  generate_rows();
  for (int is_f64 = 0; is_f64 <= 1; ++is_f64) {
    test_queries_match_brute_force(is_f64);
    test_clusters_and_outliers_survive_saving(is_f64);
    test_invalid_calls_return_errors_and_keep_map(is_f64);
  }
  test_partial_fit_applies_weights_and_half_life();
  test_encode_row_copies_numbers_and_rejects_other_cells();
  test_create_rejects_invalid_options();
  test_load_rejects_missing_and_damaged_files();
  return EXIT_SUCCESS;
}
