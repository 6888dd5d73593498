// The library's one translation unit: the `Engine` and the exported symbol.
#include <optional>

#include "discovery.cuh"
#include "sampler.cuh"
#include "search.cuh"
#include "smoothing.cuh"
#include "statistics.cuh"

namespace somite::detail::cuda {
namespace {

constexpr Index max_column_count = 1 << 20;

Index get_value_bytes(bool is_float64) { return is_float64 ? 8 : 4; }

class CudaEngine final : public Engine {
 public:
  explicit CudaEngine(int ordinal) : ordinal_(ordinal) {
    const DeviceScope scope(ordinal_);
    check_status(scope.status);
    int major = 0;
    check_status(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, ordinal));
    if (major < 8)
      throw std::runtime_error("CUDA device " + std::to_string(ordinal) +
                               " has compute capability " + std::to_string(major) +
                               ", but somite needs 8 (Ampere) or later");
  }
  ~CudaEngine() override {
    destruction_scope_.emplace(ordinal_);
    cudaStreamSynchronize(cudaStreamPerThread);
  }

  void set_parallel_for(ParallelFor parallel_for) override {
    transfer_.parallel_for = std::move(parallel_for);
  }

  bool synchronize() noexcept override {
    const DeviceScope scope(ordinal_);
    return cudaStreamSynchronize(cudaStreamPerThread) == cudaSuccess;
  }

  Index get_block_size(Index row_bytes, Index unit_count, Index k) const override {
    // The filter pads each row to 32 float16 values.
    return ceil_div(max_block_bytes,
                    std::max({row_bytes, Search::get_scratch_bytes(unit_count, k), Index{64}}));
  }

  std::shared_ptr<const void> upload_rows(const RowBlock& block) override {
    const DeviceScope scope(ordinal_);
    const Index row_bytes = block.view.columns * get_value_bytes(block.is_float64);
    size_t free_bytes = 0, total_bytes = 0;
    check_status(cudaMemGetInfo(&free_bytes, &total_bytes));
    if (block.row_count * row_bytes > static_cast<Index>(free_bytes / 5 * 4)) return nullptr;
    const std::shared_ptr<Array<char>> copy(new Array<char>, [ordinal = ordinal_](auto* array) {
      const DeviceScope deletion_scope(ordinal);
      delete array;
    });
    transfer_.upload_items(copy->reserve(block.row_count * row_bytes), block.row_count, row_bytes,
                           block.read_rows);
    check_status(
        cudaStreamSynchronize(cudaStreamPerThread));  // Other threads' streams may read the copy.
    return {copy, copy->data()};
  }

  void load_block(const RowBlock& block) override {
    const DeviceScope scope(ordinal_);
    if (block.view.columns > max_column_count)
      throw std::runtime_error("a CUDA device takes at most 1048576 columns, but the data has " +
                               std::to_string(block.view.columns));
    fill_zeros(status_.reserve(1), 1);
    rows_ = load_vectors(block, row_storage_);
  }

  void download_block(void* out) override { download_vectors(rows_, out); }

  void set_metric(const MetricParameters& metric) override {
    if (metric == metric_) return;
    const DeviceScope scope(ordinal_);
    const auto upload = [&](Array<double>& target, const std::vector<double>& values) {
      return values.empty() ? nullptr : transfer_.upload(target, values.data(), std::ssize(values));
    };
    upload(scale_, metric.scale);
    centering_ = {upload(direction_, metric.centering_direction),
                  upload(scaled_direction_, metric.scaled_direction), metric.centers_uniformly};
    metric_ = metric;
    units_.reset();
  }

  void set_codebook(const Rows& codebook) override {
    const DeviceScope scope(ordinal_);
    codebook_ = codebook;
    codebook_.data = transfer_.upload(codebook_values_, static_cast<const char*>(codebook.data),
                                      codebook.rows * codebook.row_stride);
    units_.reset();
  }

  void download_codebook(void* out) override {
    download_vectors({codebook_.data, static_cast<int>(codebook_.rows),
                      static_cast<int>(codebook_.columns), codebook_.dtype == DType::float64},
                     out);
  }

  bool search_block(Index k, std::int64_t* units, double* distances) override {
    const DeviceScope scope(ordinal_);
    const SearchBatch& batch = find_nearest(k, distances != nullptr);
    transfer_.download(batch.winners, rows_.count * k, units);
    if (distances != nullptr) transfer_.download(batch.distances, rows_.count * k, distances);
    return is_block_valid();
  }

  void clear_sums(std::span<const double> origin) override {
    const DeviceScope scope(ordinal_);
    transfer_.upload(origin_, origin.data(), std::ssize(origin));
    accumulator_.clear_sums(static_cast<int>(codebook_.rows), static_cast<int>(codebook_.columns));
  }

  bool accumulate_block() override {
    const DeviceScope scope(ordinal_);
    const SearchBatch& batch = find_nearest(1, true);
    accumulator_.add_rows(rows_, batch.winners, batch.distances, origin_.data());
    return is_block_valid();
  }

  void download_sums(double* weights, double* errors, double* values) override {
    const DeviceScope scope(ordinal_);
    const Index columns = codebook_.columns, width = columns + extra_sum_count;
    transfer_.download_items(accumulator_.get_totals(), codebook_.rows, extra_sum_count,
                             [&](Index first, Index count, const double* totals) {
                               for (Index unit = first; unit < first + count; ++unit) {
                                 weights[unit] = *totals++;
                                 errors[unit] = *totals++;
                               }
                             });
    if (values == nullptr) return;
    transfer_.download_items(accumulator_.get_sums(), codebook_.rows, width,
                             [&](Index first, Index count, const double* sums) {
                               for (Index index = 0; index < count; ++index)
                                 std::copy_n(sums + index * width, columns,
                                             values + (first + index) * columns);
                             });
  }

  void update_codebook(const SmoothingTaps& taps, double min_weight) override {
    const DeviceScope scope(ordinal_);
    const auto columns = static_cast<int>(codebook_.columns);
    const double* const sums =
        smoother_.smooth_sums(taps, accumulator_.get_sums(), columns + extra_sum_count, transfer_);
    launch_threads(codebook_.dtype == DType::float64 ? divide_sums<double> : divide_sums<float>,
                   codebook_.rows * columns, sums, origin_.data(), codebook_.rows, columns,
                   min_weight, static_cast<void*>(codebook_values_.data()));
    units_.reset();
  }

  bool compute_moments(ColumnMoments* out) override {
    const DeviceScope scope(ordinal_);
    dispatch_layout(rows_, [&]<class T, bool>() {
      transfer_.download(reduce_columns<ColumnMoments>(MomentTerms<T>{rows_, status_.data()},
                                                       rows_.count, rows_.column_count, reduction_),
                         rows_.column_count, out);
    });
    return is_block_valid();
  }

  void add_covariance_product(std::span<const double> mean, std::span<const double> factor,
                              std::span<const double> axes, Index axis_count,
                              double* out) override {
    const DeviceScope scope(ordinal_);
    std::vector<double> values(mean.begin(), mean.end());
    values.insert(values.end(), factor.begin(), factor.end());
    values.insert(values.end(), axes.begin(), axes.end());
    const double* const arguments = transfer_.upload(arguments_, values.data(), std::ssize(values));
    const int columns = rows_.column_count;
    const auto part_count = static_cast<int>(ceil_div(axis_count, axes_per_thread));
    const Index width = Index{part_count} * axes_per_thread;
    double* const projections = row_results_.reserve(rows_.count * width);
    dispatch_layout(rows_, [&]<class T, bool>() {
      const CovarianceTerms<T> terms{rows_, arguments, arguments + columns,
                                     reinterpret_cast<AxisSums*>(projections), part_count};
      launch_threads(project_rows<T>, rows_.count * width, terms,
                     axes.empty() ? nullptr : arguments + 2 * columns, static_cast<int>(axis_count),
                     projections);
      const auto* const product = reinterpret_cast<const double*>(
          reduce_columns<AxisSums>(terms, rows_.count, columns * part_count, reduction_));
      transfer_.download_items(product, columns, width,
                               [&](Index first, Index count, const double* sums) {
                                 for (Index index = 0; index < count * axis_count; ++index)
                                   out[first * axis_count + index] +=
                                       sums[index / axis_count * width + index % axis_count];
                               });
    });
  }

  void compute_squared_distances(std::span<const double> point, double* out) override {
    const DeviceScope scope(ordinal_);
    measure_rows(point, row_results_.reserve(rows_.count));
    transfer_.download(row_results_.data(), rows_.count, out);
  }

  void select_candidates(Index row_count, Index count, const Random& random) override {
    const DeviceScope scope(ordinal_);
    sampler_.select_candidates(row_count, count, random);
  }

  void measure_candidates(std::span<const double> mean, Index first) override {
    const DeviceScope scope(ordinal_);
    measure_rows(mean, sampler_.get_distances() + first);
  }

  void draw_sample(Index count, const Random& random) override {
    const DeviceScope scope(ordinal_);
    sampler_.draw_sample(count, random);
  }

  void download_sample(Index count, Index* row_indices, double* weights) override {
    const DeviceScope scope(ordinal_);
    transfer_.download(sampler_.row_indices, count, row_indices);
    transfer_.download(sampler_.weights, count, weights);
  }

 private:
  void measure_rows(std::span<const double> point, double* out) {
    const double* const values = transfer_.upload(arguments_, point.data(), std::ssize(point));
    launch_threads(rows_.is_float64 ? measure_point<double> : measure_point<float>,
                   8 * Index{rows_.count}, rows_, values, scale_.data(), out);
  }

  Vectors load_vectors(const RowBlock& block, VectorStorage& storage) {
    Rows view = block.view;
    const Index* row_indices = nullptr;
    const double* weights = transfer_.upload(weights_, block.weights, block.row_count);
    if (block.is_sampled) {
      row_indices = sampler_.row_indices + block.first_row;
      if (sampler_.weights != nullptr) weights = sampler_.weights + block.first_row;
    } else if (!block.read_rows) {
      row_indices = transfer_.upload(row_indices_, block.row_indices, block.row_count);
    }
    if (!block.read_rows && row_indices == nullptr)
      view.data = static_cast<const char*>(view.data) + block.first_row * view.row_stride;
    const Index value_bytes = get_value_bytes(block.is_float64),
                row_bytes = view.columns * value_bytes;
    Vectors vectors{.values = view.data,
                    .count = static_cast<int>(block.row_count),
                    .column_count = static_cast<int>(view.columns),
                    .is_float64 = block.is_float64,
                    .weights = weights};
    if (!block.read_rows && !block.normalize && row_indices == nullptr &&
        view.dtype == (block.is_float64 ? DType::float64 : DType::float32) &&
        view.column_stride == value_bytes && view.row_stride == row_bytes)
      return vectors;
    void* const values = storage.values.reserve(block.row_count * row_bytes);
    vectors.values = values;
    if (block.read_rows) {
      transfer_.upload_items(values, block.row_count, row_bytes, block.read_rows);
    } else {
      launch_threads(block.is_float64 ? convert_rows<double> : convert_rows<float>,
                     block.row_count * view.columns, view, row_indices, block.row_count, values);
    }
    if (block.normalize) {
      vectors.zero_norm = storage.zero_norm.reserve(block.row_count);
      launch_threads(normalize_vectors, 8 * block.row_count, vectors, scale_.data(), centering_,
                     block.is_training, status_.data());
    }
    return vectors;
  }

  void download_vectors(const Vectors& vectors, void* out) {
    const DeviceScope scope(ordinal_);
    transfer_.download(static_cast<const char*>(vectors.values),
                       get_value_bytes(vectors.is_float64) * vectors.count * vectors.column_count,
                       static_cast<char*>(out));
  }

  const SearchBatch& find_nearest(Index k, bool with_distances) {
    if (!units_ || units_->is_float64 != rows_.is_float64) {
      units_ = load_vectors({.view = codebook_,
                             .row_count = codebook_.rows,
                             .is_float64 = rows_.is_float64,
                             .normalize = rows_.zero_norm != nullptr},
                            unit_storage_);
      search_.pack_units(*units_, scale_.data(), status_.data());
    }
    return search_.find_nearest(rows_, static_cast<int>(k), with_distances);
  }

  bool is_block_valid() {
    BlockStatus status{};
    transfer_.download(status_.data(), 1, &status);
    return status.has_invalid_row == 0;
  }

  std::optional<DeviceScope> destruction_scope_;  ///< First, so that it outlives the arrays.
  int ordinal_;
  Transfer transfer_;
  Search search_;
  SumAccumulator accumulator_;
  Smoother smoother_;
  RowSampler sampler_;

  MetricParameters metric_;
  Centering centering_{};
  Rows codebook_;                 ///< As stored, in `codebook_values_`.
  std::optional<Vectors> units_;  ///< As packed in `search_`. Empty if that is out of date.
  Vectors rows_;
  VectorStorage row_storage_, unit_storage_;
  Array<char> codebook_values_, reduction_;
  Array<double> scale_, direction_, scaled_direction_, origin_, weights_, arguments_, row_results_;
  Array<Index> row_indices_;
  Array<BlockStatus> status_;
};

std::unique_ptr<Engine> create_engine(int ordinal) { return std::make_unique<CudaEngine>(ordinal); }

}  // namespace
}  // namespace somite::detail::cuda

extern "C" __attribute__((visibility("default"))) const somite::detail::cuda::Library*
somite_get_cuda_library() {
  using namespace somite::detail::cuda;
  static const Library library{SOMITE_VERSION, list_devices, find_name_without_cuda, create_engine};
  return &library;
}
