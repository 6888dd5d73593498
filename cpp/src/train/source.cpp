#include "train/source.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/errors.hpp"
#include "base/random.hpp"
#include "statistics/limits.hpp"
#include "statistics/moments.hpp"
#include "statistics/pool.hpp"

namespace somite::detail {
namespace {

/// Sets each chunk's `first_row`, and skips empty chunks. Returns the row count, or nullopt
/// if `visit` ended the pass.
std::optional<Index> visit_chunks(const ChunkSource& chunks,
                                  const std::function<bool(const Rows&)>& visit) {
  Index row_count = 0;
  bool is_complete = true;
  chunks([&](Rows chunk) {
    if (chunk.rows == 0) return true;
    chunk.first_row = row_count;
    row_count += chunk.rows;
    return is_complete = visit(chunk);
  });
  return is_complete ? std::optional(row_count) : std::nullopt;
}

void check_row_count(Index actual, Index expected) {
  if (actual == 0)
    throw_invalid_argument(
        "the source is empty on its second pass; it must give the same rows each time, so pass a "
        "function that makes a new iterator");
  if (actual != expected)
    throw_invalid_argument("the source gave ", expected, " rows on its first pass and ", actual,
                           " on a later one; it must give the same rows each time");
}

}  // namespace

Source::Source(const Selection& rows, const Options& options, Executor& executor)
    : options_(options), executor_(executor), resident_rows_(rows) {
  if (rows.count == 0) throw_invalid_argument("the data has no rows");
  survey_.moments = compute_moments(*resident_rows_, options, executor);
  check_survey();
}

Source::Source(ChunkSource chunks, const Options& options, Executor& executor)
    : options_(options), executor_(executor), chunks_(std::move(chunks)) {
  run_survey(0);
  // Data that fits in the pool needs no second pass. One is started anyway, so that a source that
  // cannot be re-read also fails on small inputs.
  if (is_fully_resident_ && visit_chunks(chunks_, [](const Rows&) { return false; }))
    check_row_count(0, moments().rows);
}

Source::Source(RemoteSource remote, const Options& options, Executor& executor)
    : options_(options), executor_(executor), remote_(std::move(remote)) {
  run_survey(0);
}

void Source::check_survey() const {
  if (moments().rows == 0) throw_invalid_argument("the data has no rows");
  if (moments().counted == 0)
    throw_invalid_argument("no row can be trained on: each has weight 0 or no value");
  check_totals(moments());
}

void Source::run_survey(Index round) {
  const Index previous_row_count = moments().rows;
  const std::uint64_t seed = Random(options_.random_state, Purpose::pool).draw_bits(round);
  resident_rows_.reset();
  survey_ = {};
  if (!chunks_) {
    survey_ = remote_.survey(seed);
  } else {
    visit_chunks(chunks_, [&](const Rows& chunk) {
      chunk_device_ = chunk.first_row == 0 || chunk.device == chunk_device_ ? chunk.device : -1;
      extend_survey(survey_, chunk, options_, {.seed = seed}, executor_);
      return true;
    });
  }
  if (round > 0) check_row_count(moments().rows, previous_row_count);
  check_survey();
  round_ = round;
  Pool& pool = survey_.pool;
  trim_pool(pool);
  is_fully_resident_ = std::isinf(pool.threshold);
  view_ = get_rows_view(pool, columns());
  for (double& weight : pool.weights) weight = std::max(weight, 1 / pool.threshold);
  if (std::any_of(pool.weights.begin(), pool.weights.end(),
                  [](double weight) { return weight != 1; }))
    view_.weights = pool.weights;
  resident_rows_.emplace(view_);
}

int Source::get_chunk_device() const {
  const bool is_complete =
      std::ranges::min(moments().weight) > (1 - 1e-12) * moments().total_weight;
  return is_complete ? chunk_device_ : -1;
}

void Source::resample(Index round) {
  if (!is_fully_resident_ && round != round_) run_survey(round);
}

void Source::stream(const std::function<bool(const Selection&)>& visit) const {
  if (is_fully_resident_ && resident_rows().count == moments().rows) {
    visit(resident_rows());
    return;
  }
  if (!chunks_)
    throw_invalid_argument(
        "order 'given' is not supported for a cluster, whose rows cannot be read in order");
  if (const auto row_count =
          visit_chunks(chunks_, [&](const Rows& chunk) { return visit(Selection(chunk)); }))
    check_row_count(*row_count, moments().rows);
}

void Source::accumulate_all(const Model& model, const Backend& backend, Sums& sums) const {
  if (is_fully_resident_) {
    backend.accumulate_rows(resident_rows(), sums, executor_);
  } else if (!chunks_) {
    sums = remote_.accumulate(model);
    sums.validate();
    check_row_count(std::llround(sums.rows), moments().counted);
    if (sums.units != model.grid.units() || sums.columns != model.columns)
      throw_invalid_argument("the cluster's sums have shape (", sums.units, ", ", sums.columns,
                             "), expected (", model.grid.units(), ", ", model.columns, ")");
  } else {
    const double stage_start = executor_.stage().first;
    const double stage_end = executor_.stage().second;
    const auto get_fraction = [&](Index row) {
      return stage_start +
             ((stage_end - stage_start) *
              std::min(1.0, static_cast<double>(row) / static_cast<double>(moments().rows)));
    };
    stream([&](const Selection& rows) {
      executor_.begin_stage(get_fraction(rows.global_index(0)),
                            get_fraction(rows.global_index(rows.count)));
      backend.accumulate_rows(rows, sums, executor_);
      return true;
    });
  }
}

}  // namespace somite::detail
