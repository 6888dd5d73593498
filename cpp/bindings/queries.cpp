// Bindings of the queries and measures.
#include <algorithm>
#include <cstdint>
#include <vector>

#include "arrays.hpp"
#include "control.hpp"

namespace somite::python {
namespace {

using namespace py::literals;

template <class T>
using OutputQuery = void (SOM::*)(const Rows&, std::span<T>, const Control&) const;

/// Runs a query that fills `out`.
template <class T>
py::array run_into(py::array_t<T> out, OutputQuery<T> query, const SOM& som, const Rows& rows,
                   py::handle n_threads) {
  const std::span<T> values = as_span(out);
  run_search(som, rows, n_threads,
             [&](const Control& control) { (som.*query)(rows, values, control); });
  return out;
}

template <class T>
py::array_t<T> allocate_output(const Rows& rows, std::int64_t width) {
  return py::array_t<T>({rows.rows, width});
}

template <class T>
py::array_t<T> reshape_to_grid(const SOM& som, const std::vector<T>& per_unit) {
  return py::array_t<T>({som.grid().shape().rows, som.grid().shape().cols}, per_unit.data());
}

py::array predict(const SOM& som, const Rows& rows, py::handle n_threads) {
  // The constructor of `array_t` allocates its shape and strides, a tenth of a single-row query.
  const auto& numpy = py::detail::npy_api::get();
  const Py_intptr_t size = rows.rows;
  auto out = py::reinterpret_steal<py::array_t<std::int64_t>>(numpy.PyArray_NewFromDescr_(
      numpy.PyArray_Type_, py::dtype::of<std::int64_t>().release().ptr(), 1, &size, nullptr,
      nullptr, 0, nullptr));
  if (!out) throw py::error_already_set();
  return run_into(std::move(out), &SOM::predict, som, rows, n_threads);
}

/// Takes a model, rows and a thread count. Returns None unless the rows are an exact ndarray that
/// needs no conversion; a subclass may have a mask. A single-row query takes about 0.5 us, so this
/// avoids pybind11's dispatcher and its lookup of the type.
PyObject* predict_plain(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t count) try {
  if (count != 3) throw py::type_error("predict_plain takes 3 arguments");
  static const auto* const model_type = py::detail::get_type_info(typeid(SOM));
  py::detail::type_caster_generic model(model_type);
  if (Py_TYPE(arguments[1]) != py::detail::npy_api::get().PyArray_Type_ ||
      !model.load(arguments[0], false))
    Py_RETURN_NONE;
  const auto& som = *static_cast<const SOM*>(model.value);
  const auto rows = view_array(py::reinterpret_borrow<py::array>(arguments[1]));
  const Options& options = som.options();
  if (!rows || !options.device.empty() || !options.encoding.columns.empty() ||
      rows->columns != som.columns())
    Py_RETURN_NONE;
  return predict(som, *rows, arguments[2]).release().ptr();
#ifdef __GLIBCXX__
} catch (abi::__forced_unwind&) {
  throw;  // Python ends a daemon thread at exit.
#endif
} catch (...) {
  py::detail::try_translate_exceptions();
  return nullptr;
}

py::array predict_outlier(const SOM& som, const Rows& rows, py::handle n_threads) {
  return run_into(py::array_t<bool>(rows.rows), &SOM::predict_outlier, som, rows, n_threads);
}

py::array transform(const SOM& som, const Rows& rows, py::handle n_threads) {
  return run_into(allocate_output<double>(rows, 2), &SOM::transform, som, rows, n_threads);
}

py::array embed(const SOM& som, const Rows& rows, py::handle n_threads) {
  return run_into(allocate_output<double>(rows, 2), &SOM::embed, som, rows, n_threads);
}

py::array compute_distances(const SOM& som, const Rows& rows, py::handle n_threads) {
  return run_into(allocate_output<double>(rows, som.grid().units()), &SOM::distances, som, rows,
                  n_threads);
}

py::array quantize(const SOM& som, const Rows& rows, py::handle n_threads) {
  if (som.codebook().dtype == DType::float32) {
    return run_into<float>(allocate_output<float>(rows, som.columns()), &SOM::quantize, som, rows,
                           n_threads);
  }
  return run_into<double>(allocate_output<double>(rows, som.columns()), &SOM::quantize, som, rows,
                          n_threads);
}

py::array impute(const SOM& som, const Rows& rows, py::handle n_threads) {
  // float32 output is used only if it rounds neither observed nor imputed values.
  if (rows.dtype == DType::float32 && som.codebook().dtype == DType::float32) {
    return run_into<float>(allocate_output<float>(rows, som.columns()), &SOM::impute, som, rows,
                           n_threads);
  }
  return run_into<double>(allocate_output<double>(rows, som.columns()), &SOM::impute, som, rows,
                          n_threads);
}

py::array normalize(const SOM& som, py::handle source) {
  const RowsArgument argument(source);
  auto out = allocate_output<double>(argument.rows(), som.columns());
  som.normalize(argument.rows(), as_span(out));
  return out;
}

py::tuple find_nearest(const SOM& som, py::handle source, py::handle count, py::handle n_threads) {
  const RowsArgument argument(source);
  const Rows& rows = argument.rows();
  const auto k = convert<std::int64_t>(count, "k", "a positive integer");
  // The core rejects an out-of-range `k`, which must not cause a huge allocation first.
  const std::int64_t width = k >= 1 && k <= som.grid().units() ? k : 0;
  auto distances = allocate_output<double>(rows, width);
  auto units = allocate_output<std::int64_t>(rows, width);
  run_search(
      som, rows, n_threads,
      [&, distances_out = as_span(distances), units_out = as_span(units)](const Control& control) {
        som.nearest(rows, k, distances_out, units_out, control);
      });
  return py::make_tuple(distances, units);
}

/// Runs a query that returns its result.
template <auto method>
auto run_measure(const SOM& som, const Rows& rows, py::handle n_threads) {
  return run_search(som, rows, n_threads,
                    [&](const Control& control) { return (som.*method)(rows, control); });
}

py::array count_hits(const SOM& som, const Rows& rows, py::handle n_threads) {
  return reshape_to_grid(som, run_measure<&SOM::hits>(som, rows, n_threads));
}

py::array compute_umatrix(const SOM& som) {
  return reshape_to_grid(
      som, run_without_gil(som, py::none(), [&](const Control&) { return som.umatrix(); }));
}

py::array build_spanning_tree(const SOM& som, py::handle n_threads) {
  const std::vector<std::int64_t> edges = run_without_gil(
      som, n_threads, [&](const Control& control) { return som.spanning_tree(control); });
  return py::array_t<std::int64_t>({som.grid().units() - 1, std::int64_t{2}}, edges.data());
}

double compute_unit_distance(const SOM* som, std::int64_t a, std::int64_t b) {
  return som->unit_distance(validate_unit(som->grid(), a), validate_unit(som->grid(), b));
}

template <auto query>
void bind_query(ModelClass& model, const char* name) {
  model.def(
      name,
      [](const SOM& som, py::handle source, py::handle n_threads) {
        return query(som, RowsArgument(source).rows(), n_threads);
      },
      "rows"_a, "n_threads"_a = py::none());
}

}  // namespace

void bind_queries(py::module_& module, ModelClass& model) {
  bind_query<predict>(model, "predict");
  bind_query<predict_outlier>(model, "predict_outlier");
  bind_query<transform>(model, "transform");
  bind_query<embed>(model, "embed");
  bind_query<compute_distances>(model, "distances");
  bind_query<quantize>(model, "quantize");
  bind_query<impute>(model, "impute");
  bind_query<count_hits>(model, "hits");
  bind_query<run_measure<&SOM::accumulate>>(model, "accumulate");
  bind_query<run_measure<&SOM::quantization_tally>>(model, "quantization_tally");
  bind_query<run_measure<&SOM::topographic_tally>>(model, "topographic_tally");
  model.def("nearest", find_nearest, "rows"_a, "k"_a, "n_threads"_a = py::none())
      .def("normalize", normalize)
      .def("tally_matches",
           [](const SOM& som, const Dense<double>& distances, const Dense<std::int64_t>& units) {
             return som.tally_matches(std::span(distances.data(), distances.size()),
                                      std::span(units.data(), units.size()), units.shape(1));
           })
      .def("umatrix", compute_umatrix)
      .def("spanning_tree", build_spanning_tree, "n_threads"_a = py::none())
      .def("unit_distance", py::vectorize(compute_unit_distance))
      .def("influence", py::vectorize(&SOM::influence));

  static PyMethodDef definition{
      "predict_plain", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(predict_plain)),
      METH_FASTCALL, "predict_plain($module, model, X, n_threads, /)\n--\n\n"};
  module.add_object(definition.ml_name,
                    py::reinterpret_steal<py::object>(PyCFunction_NewEx(
                        &definition, module.ptr(), module.attr("__name__").ptr())));
}

}  // namespace somite::python
