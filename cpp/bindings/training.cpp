// Bindings of the training methods. Each one trains and returns a copy of the map.
#include <cstdint>
#include <optional>

#include "arrays.hpp"
#include "control.hpp"

namespace somite::python {
namespace {

/// The Python callbacks for rows that are distributed over other processes.
struct RemoteRows {
  py::function survey;
  py::function accumulate;
};

// The core calls the functions below without the GIL. They capture handles, which can be copied
// without it, to objects that the caller of `fit` keeps alive.

Cluster make_cluster(const RemoteRows& remote) {
  return {.survey =
              [&remote](std::uint64_t seed) {
                const py::gil_scoped_acquire gil;
                return remote.survey(seed).cast<Survey>();
              },
          .accumulate =
              [&remote](const SOM& som) {
                const py::gil_scoped_acquire gil;
                return remote.accumulate(SOM(som)).cast<Sums>();
              }};
}

Chunks make_chunks(py::handle blocks) {
  return [blocks](const auto& visit) {
    const py::gil_scoped_acquire gil;
    for (const py::handle block : blocks) {
      const RowsArgument chunk(block);
      const py::gil_scoped_release gil_release;
      visit(chunk.rows());
    }
  };
}

FitControl make_fit_control(py::handle progress, py::handle callback, py::handle callback_every) {
  FitControl control{.progress = [progress](double fraction) {
    const py::gil_scoped_acquire gil;
    check_signals();
    progress(fraction);
    return false;
  }};
  if (!callback.is_none()) {
    control.callback = [callback](const SOM& som, std::int64_t t) {
      const py::gil_scoped_acquire gil;
      return callback(SOM(som), t).cast<bool>();
    };
  }
  if (!callback_every.is_none()) {
    control.callback_every =
        convert<std::int64_t>(callback_every, "callback_every", "a positive integer");
    if (control.callback_every < 1)
      throw py::value_error("callback_every must be positive, but is " +
                            std::to_string(control.callback_every));
  }
  return control;
}

/// Calls `visit(data)` without the GIL, for the core's form of a block, chunks or remote rows.
void visit_source(py::handle source, const auto& visit) {
  const auto visit_without_gil = [&](const auto& data) {
    const py::gil_scoped_release gil_release;
    visit(data);
  };
  if (py::isinstance<py::tuple>(source)) {
    visit_without_gil(RowsArgument(source).rows());
  } else if (py::isinstance<RemoteRows>(source)) {
    visit_without_gil(make_cluster(source.cast<const RemoteRows&>()));
  } else {
    visit_without_gil(make_chunks(source));
  }
}

SOM fit(SOM som, py::handle source, py::handle n_threads, py::handle progress, py::handle callback,
        py::handle callback_every, bool resume) {
  FitControl control = make_fit_control(progress, callback, callback_every);
  control.n_threads = resolve_thread_count(n_threads, som);
  control.resume = resume;
  visit_source(source, [&](const auto& data) { som.fit(data, control); });
  return som;
}

SOM fit_clusters(SOM som, py::handle source, py::handle n_clusters, py::handle method,
                 const std::vector<py::str>& names, py::handle n_threads) {
  const ClusterOptions options{
      .n_clusters = convert_cluster_count(n_clusters),
      .method = parse<ClusterMethod>(convert<std::string>(method, "method", "a string")),
      .names = encode_names(names)};
  const Control control = make_control(som, n_threads);
  visit_source(source, [&](const auto& data) { som.fit_clusters(data, options, control); });
  return som;
}

SOM partial_fit(SOM som, py::handle source, py::handle half_life, py::handle n_threads) {
  const RowsArgument argument(source);
  std::optional<double> half_life_rows;
  if (!half_life.is_none()) half_life_rows = convert<double>(half_life, "half_life", "a number");
  run_without_gil(som, n_threads, [&](const Control& control) {
    som.partial_fit(argument.rows(), half_life_rows, control);
  });
  return som;
}

SOM update(SOM som, py::handle sums, py::handle sigma, py::handle n_threads) {
  if (!py::isinstance<Sums>(sums)) throw py::type_error("sums must come from SOM.accumulate");
  const auto& epoch_sums = sums.cast<const Sums&>();
  const auto radius = convert<double>(sigma, "sigma", "a number");
  run_without_gil(som, n_threads,
                  [&](const Control& control) { som.update(epoch_sums, radius, control); });
  return som;
}

Survey survey_partition(const SOM& som, py::handle source, std::uint64_t seed, std::int64_t parts,
                        std::int64_t part, py::handle n_threads) {
  const RowsArgument argument(source);
  const SurveyPlan plan{.seed = seed, .parts = parts, .part = part};
  return run_without_gil(som, n_threads, [&](const Control& control) {
    return survey(argument.rows(), som.options(), plan, control);
  });
}

}  // namespace

void bind_training(py::module_& module, ModelClass& model) {
  py::class_<RemoteRows>(module, "Cluster").def(py::init<py::function, py::function>());
  model.def("fit", fit)
      .def("fit_clusters", fit_clusters)
      .def("partial_fit", partial_fit)
      .def("update", update)
      .def("survey", survey_partition);
}

}  // namespace somite::python
