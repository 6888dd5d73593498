// An R wrapper for part of somite's C interface. Each matrix has one observation per column, which
// is row-major order.
#include <Rinternals.h>
#include <somite/somite.h>

static void check_status(int status) {
  if (status != SOMITE_OK) Rf_error("somite: %s", somite_get_last_error());
}

static void free_map(SEXP map) { somite_free(R_ExternalPtrAddr(map)); }

// `options` is a named character vector. R's garbage collector frees the returned map.
SEXP fit_map(SEXP data, SEXP options, SEXP cluster_count) {
  const int option_count = Rf_length(options);
  const char** names = (const char**)R_alloc(option_count, sizeof(char*));
  const char** values = (const char**)R_alloc(option_count, sizeof(char*));
  for (int i = 0; i < option_count; ++i) {
    names[i] = CHAR(STRING_ELT(Rf_getAttrib(options, R_NamesSymbol), i));
    values[i] = CHAR(STRING_ELT(options, i));
  }
  somite_som* som;
  check_status(somite_create(names, values, option_count, &som));
  SEXP map = PROTECT(R_MakeExternalPtr(som, R_NilValue, R_NilValue));
  R_RegisterCFinalizer(map, free_map);
  check_status(somite_fit_f64(som, REAL(data), Rf_ncols(data), Rf_nrows(data), NULL));
  check_status(somite_fit_clusters_f64(som, REAL(data), Rf_ncols(data), Rf_nrows(data), NULL,
                                       Rf_asInteger(cluster_count), NULL));
  UNPROTECT(1);
  return map;
}

// Returns clusters that count from 1, and NA for an observation without values.
SEXP predict_cluster(SEXP map, SEXP data) {
  const int row_count = Rf_ncols(data);
  int64_t* clusters = (int64_t*)R_alloc(row_count, sizeof(int64_t));
  check_status(somite_predict_cluster_f64(R_ExternalPtrAddr(map), REAL(data), row_count,
                                          Rf_nrows(data), clusters));
  SEXP result = Rf_allocVector(INTSXP, row_count);
  for (int i = 0; i < row_count; ++i)
    INTEGER(result)[i] = clusters[i] < 0 ? NA_INTEGER : (int)clusters[i] + 1;
  return result;
}

SEXP save_map(SEXP map, SEXP path) {
  check_status(somite_save(R_ExternalPtrAddr(map), Rf_translateCharUTF8(Rf_asChar(path))));
  return R_NilValue;
}
