// The clusters that a map stores, and Ward's method on the map alone.
#include <cstdint>
#include <vector>

#include "arrays.hpp"
#include "control.hpp"

namespace somite::python {
namespace {

py::object get_unit_clusters(const SOM& som) {
  if (!som.has_clusters()) return py::none();
  const Shape shape = som.grid().shape();
  // A copy: no owner is given.
  return make_read_only_view(som.unit_clusters().data(), {shape.rows, shape.cols}, py::handle());
}

py::object get_cluster_names(const SOM& som) {
  if (!som.has_clusters()) return py::none();
  return decode_names(som.cluster_names());
}

py::array predict_cluster(const SOM& som, py::handle source, py::handle n_threads) {
  const RowsArgument argument(source);
  py::array_t<std::int64_t> clusters(argument.rows().rows);
  const std::span<std::int64_t> out = as_span(clusters);
  run_search(som, argument.rows(), n_threads,
             [&](const Control& control) { som.predict_cluster(argument.rows(), out, control); });
  return clusters;
}

py::array cluster_units(const SOM& som, py::handle n_clusters, py::handle n_threads) {
  const std::optional<std::int64_t> count = convert_cluster_count(n_clusters);
  const std::vector<std::int64_t> clusters = run_without_gil(
      som, n_threads, [&](const Control& control) { return som.cluster(count, control); });
  const Shape shape = som.grid().shape();
  return py::array_t<std::int64_t>({shape.rows, shape.cols}, clusters.data());
}

py::list compute_ward_cuts(const SOM& som) {
  py::list cuts;
  for (const WardCut& cut : run_without_gil(
           som, py::none(), [&](const Control& control) { return som.ward_cuts(control); })) {
    const py::array_t<std::int64_t> clusters(som.grid().units(), cut.unit_clusters.data());
    cuts.append(py::make_tuple(cut.cluster_count, clusters, cut.silhouette, cut.is_best));
  }
  return cuts;
}

}  // namespace

void bind_clusters(ModelClass& model) {
  model.def_property_readonly("has_clusters", &SOM::has_clusters)
      .def_property_readonly("unit_clusters", get_unit_clusters)
      .def_property_readonly("cluster_names", get_cluster_names)
      .def("with_cluster_names",
           [](SOM som, const std::vector<py::str>& names) {
             return som.set_cluster_names(encode_names(names));
           })
      .def("with_clusters",
           [](SOM som, const Dense<std::int64_t>& clusters) {
             return som.set_clusters(to_vector(clusters));
           })
      .def("predict_cluster", predict_cluster, py::arg("rows"), py::arg("n_threads") = py::none())
      .def("cluster", cluster_units, py::arg("n_clusters") = py::none(),
           py::arg("n_threads") = py::none())
      .def("ward_cuts", compute_ward_cuts);
}

}  // namespace somite::python
