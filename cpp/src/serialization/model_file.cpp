#include "serialization/model_file.hpp"

#include <algorithm>
#include <utility>

#include "model/denominators.hpp"
#include "model/option_fields.hpp"
#include "serialization/container.hpp"
#include "serialization/fields.hpp"
#include "serialization/migration.hpp"
#include "serialization/packed_encoding.hpp"
#include "serialization/packed_layers.hpp"

namespace somite::detail {
namespace {

// Each `transfer_` function both writes and reads: `file` is a FieldWriter with a const value, or a
// FieldReader.

void transfer_shape(auto& file, const std::string& key, auto& shape) {
  file.transfer(key + ".rows", shape.rows);
  file.transfer(key + ".cols", shape.cols);
}

void transfer_field(auto& file, const std::string& key, auto& value) {
  using T = std::remove_cvref_t<decltype(value)>;
  if constexpr (requires { value.has_value(); }) {
    if (file.transfer_presence(key, value)) transfer_field(file, key, *value);
  } else if constexpr (std::same_as<T, Shape>) {
    transfer_shape(file, key, value);
  } else if constexpr (std::same_as<T, Range>) {
    file.transfer(key + ".start", value.start);
    transfer_field(file, key + ".end", value.end);
  } else {
    file.transfer(key, value);
  }
}

template <class File>
void transfer_grid(File& file, const std::string& key, auto& grid) {
  Shape shape = grid.shape();
  GridKind kind = grid.kind();
  bool toroidal = grid.toroidal();
  transfer_shape(file, key, shape);
  file.transfer(key + ".kind", kind);
  file.transfer(key + ".toroidal", toroidal);
  if constexpr (std::same_as<File, FieldReader>) grid = Grid(shape, kind, toroidal);
}

void transfer_options(auto& file, auto& options) {
  visit_option_fields(options, [&](const std::string& name, auto& value) {
    transfer_field(file, "options." + name, value);
  });
  auto& start = options.start;
  file.transfer("start.codebook", start.codebook);
  if (file.transfer_presence("start.grid", start.grid))
    transfer_grid(file, "start.grid", *start.grid);
  file.transfer("start.scale", start.scale);
  transfer_field(file, "start.sigma", start.sigma);
  transfer_field(file, "start.metric", start.metric);
  if (file.container.version > 1 && !start.scale.empty())
    file.transfer("start.scale_method", start.scale_method);
}

void transfer_sums(auto& file, auto& sums) {
  file.transfer("sums.origin", sums.origin);
  file.transfer("sums.values", sums.values, {sums.units, sums.columns});
  file.transfer("sums.weights", sums.weights);
  file.transfer("sums.column_weights", sums.column_weights, {sums.units, sums.columns});
  file.transfer("sums.errors", sums.errors);
  file.transfer("sums.rows", sums.rows);
}

// All but the codebook and the sums, which are shared, and the history.
void transfer_model(auto& file, auto& model) {
  transfer_grid(file, "grid", model.grid);
  file.transfer("columns", model.columns);
  file.transfer("scale", model.scale);
  file.transfer("centering_direction", model.centering_direction);
  file.transfer("layer_normalizers", model.metric_parameters.normalizers);
  transfer_field(file, "outlier_threshold", model.outlier_threshold);
  file.transfer("unit_outlier_thresholds", model.unit_outlier_thresholds);
  if (file.transfer_presence("magnitude", model.magnitude)) {
    file.transfer("magnitude.norm", model.magnitude->norm);
    file.transfer("magnitude.offset", model.magnitude->offset);
  }
  if (file.transfer_presence("prior", model.prior))
    file.transfer("prior.weights", model.prior->weights);
  file.transfer("sigma", model.sigma);
  file.transfer("learning_rate", model.learning_rate);
  file.transfer("mean_weight", model.mean_weight);
  file.transfer("updates", model.updates);
  if (file.transfer_presence("checkpoint", model.checkpoint)) {
    file.transfer("checkpoint.done", model.checkpoint->done);
    file.transfer("checkpoint.rows", model.checkpoint->rows);
    file.transfer("checkpoint.working", model.checkpoint->working);
    if (file.container.version == 1) return;
    transfer_field(file, "checkpoint.sigma", model.checkpoint->default_sigma);
    file.transfer("checkpoint.distant_rows", model.checkpoint->distant_rows);
    file.transfer("checkpoint.distant_weights", model.checkpoint->distant_weights);
  }
}

Dimensions get_codebook_shape(const Model& model) {
  return {model.grid.shape().rows, model.grid.shape().cols, model.columns};
}

// Lists of records, converted to flat vectors that can be stored as tensors.
struct PackedLists {
  std::vector<double> errors;
  std::vector<double> sigmas;
  std::vector<std::int64_t> unit_clusters;
  PackedStrings cluster_names;
  PackedStrings feature_names;
  PackedStrings read_options;  ///< Keys and values alternate.
  PackedEncoding encoding;
  PackedLayers layers;
  PackedLayers start_layers;
};

void transfer_lists(auto& file, auto& lists) {
  file.transfer("history.error", lists.errors);
  file.transfer("history.sigma", lists.sigmas);
  file.transfer("clusters.units", lists.unit_clusters);
  transfer_strings(file, "clusters.names", lists.cluster_names);
  transfer_strings(file, "feature_names", lists.feature_names);
  transfer_strings(file, "read_options", lists.read_options);
  transfer_encoding(file, lists.encoding);
  transfer_layers(file, "options.layers", lists.layers);
  transfer_layers(file, "start.layers", lists.start_layers);
}

PackedLists pack_lists(const ModelFile& content) {
  PackedLists lists;
  lists.layers = PackedLayers(content.options.layers);
  lists.start_layers = PackedLayers(content.options.start.layers);
  for (const Epoch& epoch : content.model.history) {
    lists.errors.push_back(epoch.error);
    lists.sigmas.push_back(epoch.sigma);
  }
  if (const auto& clusters = content.model.clusters) {
    lists.unit_clusters = clusters->unit_clusters;
    for (const std::string& name : clusters->names) lists.cluster_names.append(name);
  }
  for (const std::string& name : content.feature_names) lists.feature_names.append(name);
  for (const auto& [key, value] : content.read_options) {
    lists.read_options.append(key);
    lists.read_options.append(value);
  }
  lists.encoding = pack_encoding(content.options.encoding);
  return lists;
}

std::vector<Epoch> unpack_history(const PackedLists& lists) {
  if (lists.errors.size() != lists.sigmas.size())
    throw_damaged_file("history.error and history.sigma differ in length");
  std::vector<Epoch> history(lists.errors.size());
  for (std::size_t i = 0; i < history.size(); ++i) history[i] = {lists.errors[i], lists.sigmas[i]};
  return history;
}

std::map<std::string, std::string> unpack_read_options(const PackedLists& lists) {
  const std::vector<std::string> texts = lists.read_options.unpack();
  if (texts.size() % 2 != 0) throw_damaged_file("read_options has a key without a value");
  std::map<std::string, std::string> options;
  for (std::size_t i = 0; i < texts.size(); i += 2) options[texts[i]] = texts[i + 1];
  return options;
}

std::shared_ptr<const Codebook> read_codebook(FieldReader& file, const std::string& key,
                                              const Model& model) {
  const auto stored = file.container.tensors.find(key);
  if (stored == file.container.tensors.end()) throw_damaged_file(key + " is missing");
  Codebook codebook;
  if (std::holds_alternative<std::vector<double>>(stored->second.elements)) {
    codebook = std::vector<double>();
  }
  std::visit([&](auto& values) { file.transfer(key, values, get_codebook_shape(model)); },
             codebook);
  return std::make_shared<const Codebook>(std::move(codebook));
}

}  // namespace

void write_model_file(ModelFile content, bool training_state,
                      const std::function<void(ByteBuffers)>& write) {
  Model& model = content.model;
  if (!training_state && !model.checkpoint && (model.sums || model.prior)) {
    model.prior = {model.codebook, compute_coarse_weights(model, content.options)};
    model.sums.reset();
  }
  FieldWriter file;
  const PackedLists lists = pack_lists(content);
  transfer_options(file, std::as_const(content.options));
  transfer_model(file, std::as_const(model));
  transfer_lists(file, lists);
  const auto write_codebook = [&](const std::string& key, const Codebook& codebook) {
    std::visit([&](const auto& values) { file.transfer(key, values, get_codebook_shape(model)); },
               codebook);
  };
  write_codebook("codebook", *model.codebook);
  if (model.prior && model.prior->codebook != model.codebook)
    write_codebook("prior.codebook", *model.prior->codebook);
  if (model.sums && !model.sums->empty()) transfer_sums(file, *model.sums);
  write_container(file.container, write);
}

ModelFile read_model_file(std::uint64_t size,
                          const std::function<void(std::span<std::byte>)>& read) {
  FieldReader file{read_container(size, read)};
  Options options;
  Model model;
  PackedLists lists;
  transfer_options(file, options);
  transfer_model(file, model);
  transfer_lists(file, lists);
  // No real run reaches this count, and incrementing it could overflow.
  if (model.updates > std::int64_t{1} << 62) throw_damaged_file("updates exceeds 2^62");
  model.history = unpack_history(lists);
  options.encoding = unpack_encoding(lists.encoding);
  options.layers = lists.layers.unpack();
  options.start.layers = lists.start_layers.unpack();
  if (Clusters clusters{lists.unit_clusters, lists.cluster_names.unpack()};
      !clusters.unit_clusters.empty() || !clusters.names.empty())
    model.clusters = std::make_shared<const Clusters>(std::move(clusters));
  model.codebook = read_codebook(file, "codebook", model);
  if (model.prior) {
    model.prior->codebook = file.contains("prior.codebook")
                                ? read_codebook(file, "prior.codebook", model)
                                : model.codebook;
  }
  if (file.contains("sums")) {
    Sums sums{.units = model.grid.units(), .columns = model.columns};
    transfer_sums(file, sums);
    model.sums = std::make_shared<const Sums>(std::move(sums));
  }
  file.check_no_unknown_fields();
  if (file.container.version == 1) migrate_from_version_1(options, model);
  return {std::move(options), std::move(model), lists.feature_names.unpack(),
          unpack_read_options(lists)};
}

}  // namespace somite::detail
