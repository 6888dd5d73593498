// Construction of a map, and access to its state.
#include <algorithm>
#include <cmath>
#include <somite/som.hpp>

#include "api/fitted.hpp"
#include "base/errors.hpp"
#include "data/encoding.hpp"
#include "model/denominators.hpp"
#include "serialization/model_file.hpp"
#include "statistics/covariance.hpp"
#include "statistics/limits.hpp"
#include "statistics/moments.hpp"
#include "topology/neighborhood_function.hpp"
#include "train/column_scale.hpp"
#include "train/metric_fitting.hpp"
#include "train/schedule.hpp"

namespace somite {
namespace {

using detail::Index;
using detail::Model;
using detail::throw_invalid_argument;

std::shared_ptr<const detail::Codebook> copy_codebook(const Rows& vectors) {
  detail::RowReader reader;
  const detail::Block block = reader.read(detail::Selection(vectors));
  return block.visit_type([&]<class T>(T) {
    std::vector<T> values;
    detail::reserve_large(values, vectors.rows * vectors.columns);
    for (Index unit = 0; unit < vectors.rows; ++unit)
      values.insert(values.end(), block.row<T>(unit), block.row<T>(unit) + vectors.columns);
    return std::make_shared<const detail::Codebook>(std::move(values));
  });
}

Index count_source_columns(const Options& options, Index columns) {
  return options.encoding.columns.empty() ? columns : std::ssize(options.encoding.columns);
}

void check_names(const std::vector<std::string>& names, Index columns) {
  if (!names.empty() && std::ssize(names) != columns)
    throw_invalid_argument("there are ", names.size(),
                           " column names, expected one for each of the ", columns, " columns");
}

}  // namespace

SOM::SOM(Options options)
    : options_(std::make_shared<const Options>(std::move(options))),
      feature_names_(std::make_shared<const std::vector<std::string>>()),
      read_options_(std::make_shared<const ReadOptions>()) {
  validate(*options_);
}

SOM SOM::assemble(detail::ModelFile content) {
  SOM som(std::move(content.options));
  detail::validate_model(content.model, som.options().metric);
  static_cast<void>(som.options().encoding.get_offsets(content.model.columns));
  content.model.trailing_indicators = detail::list_indicators(som.options().encoding, 1);
  detail::restore_metric_parameters(som.options(), content.model);
  detail::Executor executor(som.options().n_threads);
  som = som.with_model(std::move(content.model), executor);
  som.fitted_->search_state->build_filters(executor);
  som.set_feature_names(std::move(content.feature_names));
  return som.set_read_options(std::move(content.read_options));
}

SOM SOM::with_model(Model model, detail::Executor& executor) const {
  SOM som = *this;
  if (!feature_names().empty() &&
      std::ssize(feature_names()) != count_source_columns(options(), model.columns))
    som.feature_names_ = std::make_shared<const std::vector<std::string>>();
  som.fitted_ =
      std::make_shared<const detail::Fitted>(std::move(model), options().metric, executor);
  return som;
}

SOM SOM::from_codebook(const Rows& codebook, Options options, std::span<const double> scale) {
  validate(options);
  if (!options.shape) throw_invalid_argument("shape is required for a map from a codebook");
  if (options.scale != Scale::none && scale.empty())
    throw_invalid_argument("scale '", name(options.scale),
                           "' needs data; for a map from a codebook, use feature_weight");
  const Grid grid(*options.shape, options.grid, options.toroidal);
  if (codebook.rows != grid.units())
    throw_invalid_argument("the codebook has ", codebook.rows, " units, but its shape has ",
                           grid.units());
  detail::check_memory(grid.units(), codebook.columns);
  Model model{.grid = grid,
              .columns = codebook.columns,
              .sigma = detail::get_final_sigma(options, grid),
              .learning_rate = detail::get_final_rate(options)};
  model.scale = scale.empty() ? detail::get_feature_scale(options, model.columns)
                              : std::vector(scale.begin(), scale.end());
  model.codebook = copy_codebook(codebook);
  return assemble({std::move(options), std::move(model), {}, {}});
}

SOM SOM::with_codebook(const Rows& vectors) const {
  detail::check_columns(vectors, columns());
  Options chain_options = for_queries().options();
  chain_options.shape = Shape{1, vectors.rows};
  chain_options.grid = GridKind::rect;
  chain_options.toroidal = false;
  Model chain{.grid = Grid(*chain_options.shape),
              .columns = columns(),
              .codebook = copy_codebook(vectors),
              .scale = model().scale,
              .centering_direction = model().centering_direction,
              .metric_parameters = model().metric_parameters};
  return assemble({std::move(chain_options), std::move(chain), {}, {}});
}

const detail::Fitted& SOM::state() const {
  if (!fitted_) throw std::logic_error("this map is not fitted yet; call fit first");
  return *fitted_;
}

const Model& SOM::model() const { return state().model; }
const Grid& SOM::grid() const { return model().grid; }
std::int64_t SOM::columns() const { return model().columns; }
Rows SOM::codebook() const { return detail::get_rows_view(*model().codebook, columns()); }
std::span<const double> SOM::scale() const { return model().scale; }
std::span<const Epoch> SOM::history() const { return model().history; }
double SOM::final_sigma() const { return model().sigma; }

std::vector<double> SOM::codebook_values() const {
  return std::visit(
      [](const auto& values) { return std::vector<double>(values.begin(), values.end()); },
      *model().codebook);
}

std::vector<Layer> SOM::layers() const {
  const std::vector<double>& normalizers = model().metric_parameters.normalizers;
  std::vector<Layer> fitted_layers = options().layers;
  for (std::size_t i = 0; i < normalizers.size(); ++i) fitted_layers[i].normalizer = normalizers[i];
  return fitted_layers;
}

const Sums& SOM::sums() const {
  static const Sums empty_sums;
  return model().sums ? *model().sums : empty_sums;
}

std::vector<double> SOM::unit_weights() const {
  const std::vector<double> weights = detail::compute_coarse_weights(model(), options());
  const Index width = std::ssize(weights) / grid().units();
  std::vector<double> max_weights;
  for (Index first = 0; first < std::ssize(weights); first += width)
    max_weights.push_back(std::ranges::max(std::span(weights).subspan(first, width)));
  return max_weights;
}

std::vector<double> SOM::denormalized_codebook() const {
  std::vector<double> values = codebook_values();
  if (const auto& magnitude = model().magnitude;
      magnitude && state().codebook().space().is_angular()) {
    const detail::PreparedCodebook& prepared = state().codebook();
    for (Index i = 0; i < std::ssize(values); ++i) {
      if (std::isnan(values[i])) continue;
      values[i] = detail::denormalize_value(prepared.block().row<double>(i / columns()),
                                            i % columns(), *magnitude, prepared.space());
    }
  }
  return values;
}

std::vector<double> SOM::principal_axes() const {
  const Rows vectors = codebook();
  const detail::Selection units(vectors);
  const detail::MetricSpace space(Metric::euclidean, model().scale,
                                  state().codebook().space().masked_columns);
  detail::Executor executor(options().n_threads);
  const Moments moments = detail::compute_moments(units, space, executor);
  std::vector<double> axes;
  for (const auto& axis :
       detail::compute_principal_plane({units, &space, moments.mean, space.scale}, executor))
    axes.insert(axes.end(), axis.direction.begin(), axis.direction.end());
  return axes;
}

Start SOM::as_start() const {
  return {codebook_values(), grid(),           model().scale,
          final_sigma(),     options().metric, detail::get_scale_method(options()),
          layers()};
}

SOM& SOM::set_read_options(ReadOptions options) {
  read_options_ = std::make_shared<const ReadOptions>(std::move(options));
  return *this;
}

double SOM::influence(double grid_distance, double sigma) const {
  if (!(sigma > 0)) throw_invalid_argument("sigma must be positive, but is ", sigma);
  return detail::NeighborhoodFunction(options()).evaluate(grid_distance, sigma);
}

SOM& SOM::set_device(std::string device) {
  Options changed = options();
  changed.device = std::move(device);
  validate(changed);
  options_ = std::make_shared<const Options>(std::move(changed));
  return *this;
}

SOM& SOM::set_feature_names(std::vector<std::string> names) {
  if (fitted()) check_names(names, count_source_columns(options(), columns()));
  feature_names_ = std::make_shared<const std::vector<std::string>>(std::move(names));
  return *this;
}

SOM SOM::for_queries() const {
  Model query_model = model();
  query_model.sums.reset();
  query_model.prior.reset();
  query_model.checkpoint.reset();
  SOM som = *this;
  if (options().init == Init::given) {
    Options query_options = options();
    query_options.init = Init::pca;
    query_options.scale = detail::get_scale_method(query_options);
    query_options.start = {};
    query_options.shape = grid().shape();
    query_options.grid = grid().kind();
    query_options.toroidal = grid().toroidal();
    som.options_ = std::make_shared<const Options>(std::move(query_options));
  }
  som.fitted_ =
      std::make_shared<const detail::Fitted>(std::move(query_model), state().search_state);
  return som;
}

}  // namespace somite
