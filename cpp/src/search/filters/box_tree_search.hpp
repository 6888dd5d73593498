// The search of a `BoxTree`. Each node is visited with the list of the rows that need it, so it is
// loaded once for all of them, and no row pays for another's nodes.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>

#include "search/filters/box_tree.hpp"
#include "search/scratch.hpp"

namespace somite::detail {

/// Consecutive columns whose terms have one reduction.
struct ColumnRun {
  Index first, end;
  Reduction reduction;
};

/// Euclidean and Manhattan layers: a distance is the sum of the reductions of `runs`.
struct MixedLayers {
  std::vector<ColumnRun> runs;
  float l1_weight = 1;  ///< The transform scales a squared sum by its factor once more than others.
};

class BoxTreeSearch {
 public:
  /// `layers` is null for a metric with one reduction. It requires complete, unquantized rows.
  BoxTreeSearch(const BoxTree& tree, const AffineTransform& transform, bool is_quantized,
                const MixedLayers* layers, const Query& query, SearchScratch& scratch)
      : tree_(tree),
        transform_(transform),
        is_quantized_(is_quantized),
        layers_(layers),
        query_(query),
        scratch_(scratch) {}

  /// As `Filter::resolve_rows`.
  IndexList resolve_rows(IndexList rows) {
    // A larger batch reuses each node more often, but its own memory leaves the cache.
    capacity_ = std::min<Index>(
        {std::ssize(rows), std::clamp<Index>(codebook_.count() * columns_ / 128, 1024, 2048),
         std::max<Index>(8, (1 << 20) / (columns_ + (4 * candidate_stride_)))});
    memory_.reserve(capacity_, k_, codebook_.count(), columns_);
    unresolved_ = rows.data();
    for (const std::int32_t i : rows) {
      if (row_count_ == capacity_) resolve_batch();
      if (!add_row(i)) *unresolved_++ = i;
    }
    resolve_batch();
    return {rows.data(), unresolved_};
  }

 private:
  using Candidate = BoxTreeScratch::Candidate;
  using RowState = BoxTreeScratch::RowState;

  /// Returns false if the row is not supported.
  bool add_row(std::int32_t i) {
    const Block& block = query_.block;
    if (i + 8 < block.source.count) block.prefetch_row(i + 8, 4096);
    if (block.has_zero_norm(i)) return false;
    float* const values = &memory_.values[row_count_ * row_stride_];
    float* const unquantized = is_quantized_ ? memory_.unquantized_row.data() : values;
    double squared_norm = transform_.transform_row(block, i, unquantized);
    Index non_nan_count = columns_;
    if (is_quantized_) {
      non_nan_count = kernels_.nodes.quantize_row(tree_.quantization(), unquantized, values);
      if (non_nan_count < 0) return false;
    }
    if (!std::isfinite(squared_norm)) {
      if (layers_ != nullptr) return false;
      // The transform turns an infinite value into NaN if its column is ignored.
      if (!is_quantized_ || !codebook_.space().ignored_columns.empty())
        non_nan_count = block.count_non_nan(i);
      if (codebook_.space().is_angular() || codebook_.count_observed(block, i, non_nan_count) == 0)
        return false;
      has_missing_ = true;
    }
    float absolute_error = quantization_error_;
    if (!is_quantized_) {
      if (!std::isfinite(squared_norm)) {
        const AffineTransformView<double> view = transform_.get_view<double>();
        squared_norm = reduce_observed_(block.untyped_row(i), view.center, view.factor, columns_);
      }
      if (!(squared_norm < 0x1p100)) return false;
      const double norm =
          std::sqrt(squared_norm * static_cast<double>(reduction_ == Reduction::l1 ? columns_ : 1));
      absolute_error = static_cast<float>((18 * 0x1p-24 * norm) + transform_.underflow_error());
    }
    scratch_.has_missing |= non_nan_count < columns_;
    memory_.states[row_count_] = {
        .candidates = &memory_.candidates[row_count_ * candidate_stride_],
        .count = 0,
        .max_count = static_cast<std::int32_t>(candidate_stride_ - group_size),
        .row = i,
        .non_nan_count = static_cast<std::int32_t>(non_nan_count),
        .absolute_error = absolute_error};
    ++row_count_;
    return true;
  }

  /// Resolves the rows that were added, and empties the batch.
  void resolve_batch() {
    if (row_count_ > 0) search_rows(0, row_count_);
    for (Index j = 0; j < row_count_; ++j) {
      RowState& state = memory_.states[j];
      if (state.count > state.max_count) {  // Many ties need more precision, or more capacity.
        if (is_quantized_) {
          *unresolved_++ = state.row;
          continue;
        }
        state.candidates = &memory_.candidates[capacity_ * candidate_stride_];
        state.count = 0;
        state.max_count = static_cast<std::int32_t>(codebook_.count());
        search_rows(j, 1);
      }
      if (state.count > k_) prune_candidates(state, memory_.limits[j]);
      rerank_row(state);
    }
    row_count_ = 0;
    has_missing_ = false;
  }

  void rerank_row(const RowState& state) {
    const std::span candidates(state.candidates, state.count);
    ExactReranker& reranker = scratch_.reranker;
    if (layers_ == nullptr || (state.count == 1 && query_.out.distances == nullptr))
      return reranker.rerank(query_.block, state.row, state.non_nan_count, candidates, query_.out,
                             std::mem_fn(&Candidate::unit));
    ExactReranker::Entry* entry = reranker.get_entries();
    for (const Candidate& candidate : candidates)
      *entry++ = {compute_layer_distance(state.row, candidate.unit), candidate.unit};
    reranker.write_nearest(query_.block.source, state.row, columns_, state.count, query_.out);
  }

  /// Has the bits of `PanelKernels::add_distances`, which would compute a whole panel of units.
  [[nodiscard]] double compute_layer_distance(Index row, Index unit) const {
    double distance = 0;
    for (const MetricLayer& layer : codebook_.space().layers) {
      const bool is_l1 = layer.traits->reduction == Reduction::l1;
      double total = 0;
      for (Index n = 0; n < std::ssize(layer.columns); ++n) {
        const Index c = layer.columns[n];
        const double difference =
            (query_.block.value(row, c) - codebook_.block().value(unit, c)) * layer.scale[n];
        total += is_l1 ? std::abs(difference) : difference * difference;
      }
      distance += total * layer.factor;
    }
    return distance;
  }

  // In steps of the quantization, rounding moves each coordinate of a row and of a unit by at most
  // 0.503, and 7u |x| of `get_limit` is at most 0.012 per coordinate. The limit needs twice the
  // sum.
  [[nodiscard]] float get_quantization_error() const {
    const auto count = static_cast<float>(reduction_ == Reduction::l_infinity ? 1 : columns_);
    return (2.05F * growth_ * (reduction_ == Reduction::squared_l2 ? std::sqrt(count) : count)) +
           (static_cast<float>(transform_.underflow_error()) * tree_.quantization().factor);
  }

  // Returns the highest score that one of the `k` nearest units can have.
  // In the metric's norm over the row's columns, let d be the true distance and t the computed one.
  // With u = 2^-24, the transform moves x and w by at most 3u of their norms, and |w| <= d + |x|.
  // A term passes n additions, within its chunk and then between chunks, which gives a relative
  // error of (n + 3) u. So each of d and t is at most g times the other plus 7u |x|; applying that
  // twice gives the limit. The margin in g covers float64's rounding and this function's. Each term
  // of a box's score is at most that of any unit in the box, so the same limit holds for the box.
  // Mixed layers are bounded as a squared distance, after the absolute error of their L1 terms is
  // added to the score. That error is at most sqrt(columns) times the one in the Euclidean norm.
  [[nodiscard]] float get_limit(float kth_lowest_score, const RowState& state) const {
    const bool is_squared = reduction_ == Reduction::squared_l2;
    const float distance =
        is_squared ? std::sqrt(kth_lowest_score + (l1_error_factor_ * state.absolute_error))
                   : kth_lowest_score;
    const float limit = ((distance * growth_) + state.absolute_error) * growth_;
    return is_squared ? limit * limit : limit;
  }

  /// The integers of `level`: the input rows of its scan, their hits, and the hits' masks.
  [[nodiscard]] std::int32_t* get_row_list(Index level) const {
    return &memory_.integers[level * memory_.list_size * 3];
  }

  void search_rows(Index first, Index count) {
    const Index root_level = tree_.level_count() - 1;
    std::iota(get_row_list(root_level), get_row_list(root_level) + count,
              static_cast<std::int32_t>(first));
    std::fill_n(&memory_.limits[first], count, std::numeric_limits<float>::max());
    visit_node(root_level, 0, count, true);
  }

  /// On their first descent, rows visit their nearest child first, which gives them a low limit.
  // NOLINTNEXTLINE(misc-no-recursion)
  void visit_node(Index level, Index node, Index row_count, bool is_first_descent) {
    const Index list_size = memory_.list_size;
    float* const scores = &memory_.floats[level * list_size * (group_size + 1)];
    const NodeScan scan{.reduction = reduction_,
                        .is_leaf = level == 0,
                        .has_missing = has_missing_,
                        .end_word = word_count_,
                        .children = tree_.get_children(level, node, is_quantized_),
                        .child_count = tree_.count_children(level, node),
                        .values = memory_.values.data(),
                        .row_stride = row_stride_,
                        .limits = memory_.limits.data(),
                        .rows = get_row_list(level),
                        .row_count = row_count,
                        .hit_rows = get_row_list(level) + list_size,
                        .hit_scores = scores,
                        .hit_minima = scores + (list_size * group_size),
                        .hit_masks = get_row_list(level) + (2 * list_size)};
    const NodeKernels& kernels = kernels_.nodes;
    const Index hit_count =
        layers_ != nullptr ? scan_layers(scan)
                           : (is_quantized_ ? kernels.scan_quantized : kernels.scan_floats)(scan);
    if (level == 0) return add_candidates(node, scan, hit_count);

    // Wide rows repay the additional pass in every node.
    const bool starts_at_nearest = is_first_descent || word_count_ > node_chunk_size;
    for (const bool is_nearest : {true, false}) {
      if (hit_count == 0 || (is_nearest && !starts_at_nearest)) continue;
      for (std::uint32_t children = kernels.mark_children(scan, hit_count, is_nearest);
           children != 0; children &= children - 1) {
        const Index child = std::countr_zero(children);
        const Index count =
            kernels.list_child_rows(scan, hit_count, child, get_row_list(level - 1));
        if (count > 0) visit_node(level - 1, (node * group_size) + child, count, is_nearest);
      }
    }
  }

  [[nodiscard]] Index scan_layers(NodeScan scan) const {
    scan.l1_weight = layers_->l1_weight;
    for (const ColumnRun& run : layers_->runs) {
      scan.first_word = run.first;
      scan.end_word = run.end;
      scan.reduction = run.reduction;
      scan.row_count = kernels_.nodes.scan_floats(scan);
    }
    return scan.row_count;
  }

  void add_candidates(Index leaf, const NodeScan& scan, Index hit_count) {
    if (hit_count == 0) return;
    for (Index hit = 0; k_ == 1 && hit < hit_count; ++hit) {
      const Index row = scan.hit_rows[hit];
      float& limit = memory_.limits[row];
      limit = std::min(limit, get_limit(scan.hit_minima[hit], memory_.states[row]));
    }
    kernels_.nodes.mark_children(scan, hit_count, false);
    for (Index hit = 0; hit < hit_count; ++hit) {
      RowState& state = memory_.states[scan.hit_rows[hit]];
      float& limit = memory_.limits[scan.hit_rows[hit]];
      const float* const scores = scan.hit_scores + (hit * group_size);
      for (auto children = static_cast<std::uint32_t>(scan.hit_masks[hit]); children != 0;
           children &= children - 1) {
        const Index child = std::countr_zero(children);
        state.candidates[state.count++] = {scores[child], tree_.get_unit(leaf, child)};
      }
      if (state.count > (k_ == 1 ? state.max_count : k_ + (k_ / 4))) prune_candidates(state, limit);
      if (state.count > state.max_count) limit = -1;
    }
  }

  void prune_candidates(RowState& state, float& limit) const {
    const std::span candidates(state.candidates, state.count);
    if (k_ > 1) {
      std::ranges::nth_element(candidates, candidates.begin() + k_ - 1, {}, &Candidate::score);
      limit = std::min(limit, get_limit(candidates[k_ - 1].score, state));
    }
    std::int32_t count = 0;
    for (const Candidate candidate : candidates) {
      candidates[count] = candidate;
      count += static_cast<std::int32_t>(candidate.score <= limit);
    }
    state.count = count;
  }

  const BoxTree& tree_;
  const AffineTransform& transform_;
  const bool is_quantized_;
  const MixedLayers* layers_;
  const Query& query_;
  SearchScratch& scratch_;
  BoxTreeScratch& memory_ = scratch_.box_tree;
  const PreparedCodebook& codebook_ = query_.index.units();
  const Kernels& kernels_ = get_kernels();
  const Reduction reduction_ =
      layers_ != nullptr ? Reduction::squared_l2 : codebook_.space().reduction();
  const ExactReduction reduce_observed_ =
      kernels_.get_exact_reduction(Reduction::squared_l2, query_.block.f64, true, true);
  const Index columns_ = codebook_.columns();
  const Index k_ = query_.out.k;
  const Index candidate_stride_ = BoxTreeScratch::get_candidate_count(k_);
  const Index addition_count_ = std::min(columns_, node_chunk_size) + (columns_ / node_chunk_size) +
                                (layers_ != nullptr ? std::ssize(layers_->runs) + 2 : 0);
  const float growth_ = 1 + (1.2F * 0x1p-24F * static_cast<float>(addition_count_ + 16));  ///< g
  const float l1_error_factor_ =
      layers_ != nullptr ? layers_->l1_weight * std::sqrt(static_cast<float>(columns_)) : 0;
  const float quantization_error_ = get_quantization_error();
  const Index word_count_ = tree_.get_word_count(is_quantized_);
  const Index row_stride_ =
      word_count_ + (is_quantized_ ? ceil_div(word_count_, node_chunk_size) : 0);
  std::int32_t* unresolved_ = nullptr;  ///< The end of the rows that are left to the next filter.
  Index capacity_ = 0;
  Index row_count_ = 0;
  bool has_missing_ = false;
};

}  // namespace somite::detail
