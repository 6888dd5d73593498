// The components of somite._core. They only convert arguments, release the GIL and call the core.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <somite/somite.hpp>

namespace somite::python {

namespace py = pybind11;

/// A `SOM` is immutable in Python: training methods modify and return a copy.
using ModelClass = py::class_<SOM>;

void bind_grid(py::module_& module);
void bind_table(py::module_& module);
void bind_sums(py::module_& module);
ModelClass bind_model(py::module_& module);
void bind_queries(py::module_& module, ModelClass& model);
void bind_clusters(ModelClass& model);
void bind_training(py::module_& module, ModelClass& model);

}  // namespace somite::python
