// The SIMD kernels, as a table of functions that dispatch.cpp fills for this CPU. Kernels take raw
// pointers and own nothing. No other directory contains SIMD code.
#pragma once

#include <cstdint>
#include <type_traits>

namespace somite::detail {

using Index = std::int64_t;

/// An upper bound on `Kernels::lanes` for every instruction set.
constexpr Index max_lanes = 32;
/// Quantized points are packed and scored in groups of this size.
constexpr Index group_size = 16;
/// A group is a square of this size: see group_scorer.hpp.
constexpr Index quad_size = 4;

/// How the elements of two vectors `a` and `b` reduce to one value.
enum class Reduction : std::uint8_t {
  squared_l2,  ///< sum (a - b)^2
  l1,          ///< sum |a - b|
  l_infinity,  ///< max |a - b|
  dot,         ///< sum a * b
};

/// `out[i][j]` is the reduction over k of `a[i][k]` and `b[k][j]`. Strides count elements.
template <class T>
struct ProductArguments {
  const T* a = nullptr;
  Index a_row_stride = 0;
  Index a_depth_stride = 1;
  const T* b = nullptr;
  Index b_stride = 0;
  T* out = nullptr;
  Index out_stride = 0;
  Index rows = 0;
  Index depth = 0;
  Index width = 0;
  bool accumulate = false;       ///< Adds to `out` instead of overwriting it.
  const T* out_scale = nullptr;  ///< With `accumulate`, first multiplies each column of `out`.
};

/// `(row - center) * factor`, elementwise.
template <class T>
struct AffineTransformView {
  const T* center = nullptr;
  const T* factor = nullptr;
  Index columns = 0;
};

/// Points with 16-bit coordinates, as `[group][pair of coordinates][point in group]`.
struct PackedPoints {
  const std::int32_t* pairs = nullptr;
  const float* norms = nullptr;  ///< Squared norms; above every limit for padding.
  /// Minus half the squared norms. Padding repeats the last point, with a lower offset.
  const std::int32_t* offsets = nullptr;
  Index count = 0;
};

/// A codebook quantized to 16 bits. quantized_bounds.hpp proves the bounds that use these values.
struct QuantizedCodebookView {
  Index dimension_count = 0;
  Index pair_count = 0;
  float max_squared_row_norm = 0x1p100F;  ///< A longer row is out of range.
  float max_norm = 0;                     ///< Bounds the norm of a row after division by its step.
  float relative_error_bound = 0;         ///< Error before rounding, relative to a row's norm.
  float projection_error_bound = 0;  ///< Overestimate of a projection, relative to squared norms.
  float radius = 0;                  ///< Bounds the norm of every unit.
  float unit_error = 0;              ///< Bounds the distance from a unit to its quantized point.
  PackedPoints units{};
  Index groups_per_tile = 0;
  PackedPoints centers{};             ///< One per tile; empty without tiles.
  const float* tile_radii = nullptr;  ///< Padded to whole groups.
  /// `[a][b]` is at most the squared distance from the center of tile `a` to any point of tile `b`.
  /// Each row is padded with infinity to whole groups.
  const float* tile_distances = nullptr;
  bool supports_quads =
      false;  ///< Rows' steps are powers of two, as `ScanState::uses_quads` needs.
};

/// A query block is `lanes` quantized rows, as `[word][lane]`: the pairs, then these floats.
enum QueryWord : std::uint8_t { norm_word, step_word, error_word, extra_word_count };

/// Marks a group of centers whose scores are in `ScanState::center_scores`.
constexpr std::uint32_t has_scores_bit = 1U << group_size;

/// The state of the search of one query block. Per-row arrays are `[...][lane]`.
struct ScanState {
  const std::int32_t* queries = nullptr;
  Index k = 1;
  bool uses_quads = false;      ///< For `k` of 1: slots have one value per quad, not per point.
  float* top_scores = nullptr;  ///< The `k` lowest scores so far.
  float* limit = nullptr;       ///< A unit with a higher score is not a candidate.
  std::int32_t* positions = nullptr;            ///< With quads, `QuadPositions`.
  const std::int32_t* nearest_tiles = nullptr;  ///< Per lane, in ascending order.
  float* center_scores = nullptr;               ///< Null to visit every tile.
  /// Per group of centers: a bit for each visited tile, and `has_scores_bit`.
  std::uint32_t* visited = nullptr;
  std::int32_t* tiles = nullptr;  ///< Scratch for every tile's index, plus one.
  float* slots = nullptr;         ///< Per visited group: its scores, then their minimum.
  std::int32_t* slot_groups = nullptr;
  Index slot_count = 0;
  Index scored_group_count = 0;
  // The results of `count_candidates`:
  std::int32_t* active_slots = nullptr;  ///< The slots with a score within some lane's limit.
  Index active_slot_count = 0;
  std::int32_t* counts = nullptr;   ///< Per lane, the number of candidates (with quads, a bound),
  std::int32_t* indices = nullptr;  ///< and the index of one of them (with quads, if it is alone).
  std::uint64_t ambiguous_lanes = 0;  ///< A bit for each count above 1.
};

/// The distances from one row to a panel of `f64.panel_width` units. Each is the result of
/// `ExactReduction`, or its root, times `factor`.
struct PanelDistances {
  Reduction reduction{};
  Index columns = 0;
  const double* row = nullptr;
  const double* scale = nullptr;
  const double* units = nullptr;  ///< `[column][unit]`
  bool takes_root = false;
  double factor = 1;
};

/// The first `byte_count` bytes at each of the addresses from `next` to `end`.
struct PrefetchQueue {
  const char* const* next = nullptr;
  const char* const* end = nullptr;
  Index byte_count = 0;
  Index offset = 0;
};

/// The maximum number of columns in an 8-bit product.
constexpr Index max_int8_depth = 2048;
/// A constant stride needs no address registers. The extra cache line separates the cache sets.
constexpr Index int8_row_stride = max_int8_depth + 64;

/// `out[i][j]` is the exact dot product of row `i` and unit `j`, whose coordinates have 8 bits.
struct Int8ProductArguments {
  const std::int8_t* rows = nullptr;  ///< `[row][int8_row_stride]`
  Index row_count = 0;
  const std::uint8_t* units = nullptr;  ///< `[group][depth / 4][unit in group][4]`
  Index group_count = 0;                ///< A product may round it up to an even number.
  Index depth = 0;
  std::int32_t* out = nullptr;
  Index out_stride = 0;
  PrefetchQueue next_rows{};
};

/// The number of rows that `Int8Product::multiply_block` may read and write, whatever `row_count`.
constexpr Index int8_block_size = 32;

/// The only part of the 8-bit filter that depends on the instruction set.
struct Int8Product {
  void (*multiply_block)(const Int8ProductArguments&);  ///< Null if the CPU has no such product.
  void (*multiply_row)(const Int8ProductArguments&);    ///< For a `row_count` of 1.
  Index depth_multiple;
  std::int32_t unit_offset;  ///< 128 if the units' bytes are unsigned, else 0.
  double speedup;            ///< Of `multiply_block` over the 16-bit product.
};

/// A vector is `step * (X + e)`, where `X` has 8-bit coordinates and `|e|^2` is `squared_error`.
struct Int8Quantization {
  float step, squared_error;
  std::int32_t sum;  ///< Of the coordinates of `X`.
};

/// Scores of 8-bit products are tested in chunks of this many units.
constexpr Index int8_chunk_size = 4 * group_size;

/// Unit `j` scores `norms[j] - steps[j] * (factor * (products[j] - offset) + margin)`. Its upper
/// bound is that plus `2 * steps[j] * margin`.
struct Int8Scores {
  const std::int32_t* products = nullptr;
  const float* norms = nullptr;
  const float* steps = nullptr;
  Index chunk_count = 0;
  std::int32_t offset = 0;
  float factor = 0;
  float margin = 0;
  float* minima = nullptr;  ///< The lowest score as `[chunk][position in a group]`.
};

/// The neighborhood around one unit, over `rows` by `cols` units.
template <class T>
struct NeighborhoodArguments {
  enum Kind : std::uint8_t { gaussian, bubble, triangle, epanechnikov };
  Kind kind = gaussian;
  T inverse_variance = 1;        ///< 1 / sigma^2
  T squared_support_radius = 0;  ///< The result is 0 beyond this squared distance,
  T min_value = 0;               ///< and where it would be below this value.
  T rate = 1;                    ///< Multiplies the result.
  T weight = 1;                  ///< Turns a result `a` into `1 - (1 - a)^weight`.
  const T* even_dx2 = nullptr;   ///< Squared offsets along even rows,
  const T* odd_dx2 = nullptr;    ///< along odd rows,
  const T* dy2 = nullptr;        ///< and between rows.
  Index rows = 0;
  Index cols = 0;
  T* scratch = nullptr;  ///< `rows + 2 * cols + 3 * max_lanes` values.
  T* out = nullptr;      ///< This and the offsets are padded with `max_lanes` values.
};

/// One online update fused with the next search, on units packed as `[panel][column][unit]`.
template <class T>
struct FusedUpdateArguments {
  T* units = nullptr;
  Index count = 0;
  Index columns = 0;
  const T* padding = nullptr;      ///< Per unit: 0, or infinity past the last.
  const T* rates = nullptr;        ///< Each unit moves by its rate
  const T* target = nullptr;       ///< toward this row,
  const T* next = nullptr;         ///< and then its distance to this row is computed.
  const T* target_mask = nullptr;  ///< 1 for an observed value, 0 for a missing one.
  const T* next_mask = nullptr;    ///< Both masks are null if neither row has a missing value.
  Reduction reduction{};           ///< `dot` selects one minus the cosine, which uses:
  T next_norm = 1;
  /// Units lose their projection on this vector, whose inverse squared norm is the factor.
  const T* centering_direction = nullptr;
  T centering_factor = 0;
};

template <class T>
struct ArgMin {
  Index index = 0;
  T value = 0;
};

/// Per column of a block: its weight, mean, sum of squared deviations, minimum and maximum.
struct MomentsOutput {
  double *weight, *mean, *squares, *min, *max;
};

/// A row that is added to the sum of its winner.
struct SummedRow {
  const void* values;
  Index index;  ///< In the selection.
  Index unit;
  double distance;
  double weight;
  Index non_nan_count;  ///< Set by `add_rows` if it has `column_weights`.
};

/// `add_rows` adds `weight * (values - origin)` to each row's unit in `sums`.
struct RowSumArguments {
  Index columns = 0;
  const double* origin = nullptr;
  double* sums = nullptr;
  /// If set, NaN is skipped, and the weight of each other value is added here.
  double* column_weights = nullptr;
  /// If set, each row's `distance` becomes the sum of `((values - unit) * scale)^2`.
  const void* codebook = nullptr;
  bool is_codebook_f64 = false;
  const double* scale = nullptr;
};

/// A convolution of `2 * size` values, in which a term that wraps around changes its sign.
struct ConvolutionArguments {
  double* values;  ///< The coefficients of a polynomial modulo z^size - i: real parts, then others.
  Index size;      ///< A power of two, and at least `lanes / 2`.
  /// Complex numbers. Node 1 has the square root of i, and nodes 2n and 2n + 1 have the square
  /// roots of plus and minus node n's. There are `4 * size / lanes` nodes, with an unused node 0.
  const double* roots;
  double* spectrum;      ///< `4 * size` values that represent the taps.
  bool stores_spectrum;  ///< `values` are the taps, and `spectrum` is written.
};

/// The scaled reduction of two vectors in float64, which defines the winner.
using ExactReduction = double (*)(const void* row, const void* unit, const double* scale,
                                  Index columns);
/// The squared distances to `count` units after an affine transform, in the row's precision.
/// Infinite on overflow. `count` is at most `approximate_batch_size`. `factor_stride` is 1, or 0 if
/// all factors are equal.
using ApproximateSquaredDistances = void (*)(const void* row, const void* const* units, Index count,
                                             const void* factor, Index factor_stride, Index columns,
                                             float* out);
constexpr Index approximate_batch_size = 4;

template <class T>
struct TypedKernels {
  Index panel_width;  ///< The number of units in a panel: four vectors.
  void (*multiply)(Reduction, const ProductArguments<T>&);
  /// `out[j] = sum values[i] * matrix[indices[i]][j]`. `width` is a multiple of the vector size.
  void (*multiply_sparse_row)(const T* matrix, Index width, const Index* indices, const T* values,
                              Index count, T* out);
  /// Returns the first minimum. Reads whole vectors, so the padding must not be smaller.
  ArgMin<T> (*find_min)(const T* values, Index count);
  /// Returns the number of values that are not NaN, or -1 if one is infinite.
  Index (*count_non_nan)(const T* values, Index count);
  /// Subtracts the mean, summed relative to the first value so that a constant row becomes 0.
  void (*remove_mean)(T* values, Index count);

  /// Writes `panel_width / 4` columns of at least as many values into rows, `stride` values apart.
  void (*transpose_columns)(const T* const* columns, Index row_count, Index stride, T* out);

  /// Returns the squared norm of the result.
  float (*transform_row)(const T* row, const AffineTransformView<T>&, float* out);
  /// Transforms `lanes` rows into `[column][lane]`.
  void (*transform_query_block)(const T* const* rows, const AffineTransformView<T>&, float* out);
  /// Transforms rows in float64, times the square roots of `weights` (or null). NaN becomes 0.
  /// Prefetches the values that are `prefetch_offset` elements later.
  void (*center_rows)(const T* rows, Index stride, Index count, const AffineTransformView<double>&,
                      const double* weights, Index prefetch_offset, double* out);

  /// Adds the rows in order. Consecutive rows of one unit are fastest.
  void (*add_rows)(const RowSumArguments&, SummedRow* rows, Index count);
  /// Without `skip_nan`, NaN propagates and `weights`, which may be null, is ignored.
  void (*compute_moments)(const T* rows, Index stride, Index count, Index columns,
                          const double* weights, bool skip_nan, const MomentsOutput&);

  void (*compute_neighborhood)(const NeighborhoodArguments<T>&);
  ArgMin<T> (*update_and_search)(const FusedUpdateArguments<T>&);
  /// Corrects the units' squared distances to `later_count` rows for an update toward the preceding
  /// row. `distances` starts at that row's; `row_distances` contains its distances to the later
  /// rows.
  void (*correct_distances)(T* distances, Index stride, Index count, const T* rates,
                            const T* row_distances, Index later_count);
  /// Applies `count` updates to one panel of units. `rates` is `[step][unit]` and is overwritten.
  void (*apply_pending_updates)(T* units, Index columns, T* rates, Index stride, const T* rows,
                                Index count);
};

struct LayerRow;
struct PanelArguments;
struct ScoreArguments;

/// On panels of float64 units: see panel_arguments.hpp and panel_distance.hpp.
struct PanelKernels {
  void (*add_distances)(const PanelArguments&);
  void (*compute_warped_distances)(const LayerRow&, const double* units, Index stride, Index window,
                                   double* scratch, double* out);
  void (*compute_warping_bounds)(const LayerRow&, const double* lower, const double* upper,
                                 double* out);
  /// Moves each unit by its rate toward the values of `target` that are not NaN.
  void (*move_panel)(double* panel, Index columns, const double* rates, const double* target);
  /// Writes the Tanimoto scores of `2 * lanes` units, two in each word, and returns the lowest.
  float (*score_tanimoto)(const ScoreArguments&, const std::int32_t* panel,
                          const float* squared_norms, float* scores);
  /// Write the indices of the values that are not 0, and return their number.
  Index (*find_nonzeros_f32)(const float* values, Index count, Index* out);
  Index (*find_nonzeros_f64)(const double* values, Index count, Index* out);
};

struct NodeQuantization;
struct NodeScan;

/// On the nodes of a box tree: see node_arguments.hpp.
struct NodeKernels {
  /// Return the number of hits.
  Index (*scan_floats)(const NodeScan&);
  Index (*scan_quantized)(const NodeScan&);
  /// Returns the number of values that are not NaN, or -1 if the row is out of range. `values` and
  /// `out` are padded with `max_lanes` elements.
  Index (*quantize_row)(const NodeQuantization&, const float* values, float* out);
  /// Marks each hit's nearest child, or all within its limit. Returns the union of the masks.
  std::uint32_t (*mark_children)(const NodeScan&, Index hit_count, bool marks_nearest);
  /// Writes the rows that marked `child` and still need it, and returns their number. Their scores
  /// for it become infinite, so that no row visits a child twice.
  Index (*list_child_rows)(const NodeScan&, Index hit_count, Index child, std::int32_t* out);
};

struct Kernels {
  const char* name;
  Index lanes;  ///< The number of rows in a query block: two vectors of floats.
  TypedKernels<float> f32;
  TypedKernels<double> f64;
  PanelKernels panels;
  NodeKernels nodes;

  /// With `has_missing`, the reduction omits the row's NaN columns.
  ExactReduction (*get_exact_reduction)(Reduction, bool row_is_f64, bool unit_is_f64,
                                        bool has_missing);
  ApproximateSquaredDistances (*get_approximate_distance)(bool row_is_f64, bool unit_is_f64);
  void (*convolve)(const ConvolutionArguments&);
  /// Writes the indices of the scores up to `limit` and returns their number. Reads whole vectors.
  Index (*select_candidates)(const float* scores, Index count, float limit, std::int32_t* out);
  /// Returns false if a distance overflows.
  bool (*compute_panel_distances)(const PanelDistances&, double* out);

  /// Adds the dot products of `row` with `count` axes, a multiple of 12, to `out`. `depth` is a
  /// multiple of 16.
  void (*project_row)(const float* row, const float* axes, Index stride, Index count, Index depth,
                      float* out);
  /// Writes the squared norm of each lane of `[dimension][lane]`.
  void (*compute_squared_norms)(const float* values, Index dimension_count, float* out);
  /// Quantizes `[dimension][lane]`. Returns a bit for each lane that is not finite or is out of
  /// range; those lanes become the origin.
  std::uint32_t (*quantize_query_block)(const QuantizedCodebookView&, const float* values,
                                        std::int32_t* queries);
  /// Quantizes one row into lane 0. Returns false if it is not finite or is out of range. `values`
  /// is padded with `max_lanes` elements.
  bool (*quantize_row)(const QuantizedCodebookView&, float* values, std::int32_t* queries);
  /// Transposes a query block into `[lane][word]`. `rows` is padded with `max_lanes` words.
  void (*unpack_query_block)(const std::int32_t* queries, Index word_count, std::int32_t* rows);
  /// Builds a query block from the unpacked rows at `indices`.
  void (*gather_query_block)(const std::int32_t* rows, const std::int32_t* indices,
                             Index word_count, std::int32_t* queries);
  /// Writes, per lane, the tile with the nearest center.
  void (*find_nearest_tiles)(const QuantizedCodebookView&, const std::int32_t* queries,
                             std::int32_t* nearest_tiles);
  /// Writes `[tile][lane]`, a lower bound on the squared distance to the tile's points.
  void (*bound_tile_distances)(const QuantizedCodebookView&, const std::int32_t* queries,
                               float* out);
  /// Finds the lowest scores, starting at the nearest tiles, and sets the limit.
  void (*scan_tiles)(const QuantizedCodebookView&, ScanState&);
  /// Scores the unvisited tiles that are within a raised limit.
  void (*extend_scan)(const QuantizedCodebookView&, ScanState&);
  void (*count_candidates)(const QuantizedCodebookView&, ScanState&, const float* limits);
  /// After `count_candidates`, writes the points within `limit` for `lane` and returns their
  /// number.
  Index (*list_candidates)(const QuantizedCodebookView&, const ScanState&, Index lane, float limit,
                           std::int32_t* out);
  /// Writes lane 0's scores for `count` groups: those listed, or with null the first. Returns the
  /// lowest.
  float (*score_row)(const QuantizedCodebookView&, const PackedPoints&, const std::int32_t* groups,
                     Index count, const std::int32_t* queries, float* scores);
  /// Writes the tiles that may have a point within `limit` for lane 0, and returns their number.
  /// Overwrites `center_scores`.
  Index (*select_row_tiles)(const QuantizedCodebookView&, const std::int32_t* queries,
                            float* center_scores, float limit, std::int32_t* out);
  /// Return the highest score that one of the `k` nearest units can have, given the `k`-th lowest
  /// score, or given the largest squared distance of any `k` units: for lane 0, or for each lane.
  float (*get_limit_from_score)(const QuantizedCodebookView&, const std::int32_t* queries, float);
  float (*get_limit_from_distance)(const QuantizedCodebookView&, const std::int32_t* queries,
                                   float);
  void (*compute_limits)(const QuantizedCodebookView&, const std::int32_t* queries,
                         const float* squared_distances, float* limits);

  Int8Product int8;
  /// Rounds finite `values`, which are padded with zeros to `depth`, a multiple of 16.
  Int8Quantization (*quantize_int8)(const float* values, Index depth, std::int8_t* out);
  /// Writes `minima`, and returns a value that the upper bounds of `k` units do not exceed.
  float (*bound_int8_scores)(const Int8Scores&, Index k);
  /// Like `select_candidates`, given `minima`. Writes at least the selected units' `scores`.
  Index (*select_int8_candidates)(const Int8Scores&, float limit, float* scores, std::int32_t* out);

  template <class T>
  [[nodiscard]] const TypedKernels<T>& for_type() const {
    if constexpr (std::is_same_v<T, float>) {
      return f32;
    } else {
      return f64;
    }
  }
};

/// Returns the table for this CPU.
const Kernels& get_kernels();

}  // namespace somite::detail
