// Arrays, chunks and remote rows, behind the one interface that the training loops use.
#pragma once

#include <functional>
#include <optional>
#include <somite/survey.hpp>

#include "backend/backend.hpp"

namespace somite::detail {

/// Makes one pass over the chunks, which ends early when `visit` returns false.
using ChunkSource = std::function<void(const std::function<bool(const Rows& chunk)>& visit)>;

/// Rows in other processes: `Cluster` in terms of a `Model`.
struct RemoteSource {
  std::function<Survey(std::uint64_t seed)> survey;
  std::function<Sums(const Model& model)> accumulate;
};

class Source {
 public:
  /// Each constructor surveys the data, which is the first pass. The view of `rows` must outlive
  /// this.
  Source(const Selection& rows, const Options& options, Executor& executor);
  Source(ChunkSource chunks, const Options& options, Executor& executor);
  Source(RemoteSource remote, const Options& options, Executor& executor);
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  [[nodiscard]] const Moments& moments() const { return survey_.moments; }
  [[nodiscard]] Index columns() const { return std::ssize(survey_.moments.mean); }
  /// The rows in memory: all of them if `is_fully_resident`, and otherwise a weighted sample.
  [[nodiscard]] const Selection& resident_rows() const { return *resident_rows_; }
  [[nodiscard]] bool is_fully_resident() const { return is_fully_resident_; }
  /// Returns the device that holds all chunks, or -1 if none does or a value is missing.
  [[nodiscard]] int get_chunk_device() const;

  /// One pass: adds all rows to `sums`, which is empty. `backend` searches `model`.
  void accumulate_all(const Model& model, const Backend& backend, Sums& sums) const;
  /// One pass: visits all rows in their order, until `visit` returns false.
  void stream(const std::function<bool(const Selection&)>& visit) const;
  /// One pass, unless `is_fully_resident`: replaces the resident rows by another sample.
  void resample(Index round);

 private:
  void run_survey(Index round);
  void check_survey() const;

  const Options& options_;
  Executor& executor_;
  ChunkSource chunks_;
  RemoteSource remote_;
  Survey survey_;
  Index round_ = 0;
  Rows view_;
  std::optional<Selection> resident_rows_;
  bool is_fully_resident_ = true;
  int chunk_device_ = -1;
};

}  // namespace somite::detail
