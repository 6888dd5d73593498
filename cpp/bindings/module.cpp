#include <pybind11/stl/filesystem.h>

#include <exception>
#include <filesystem>

#include "base/files.hpp"
#include "device_array.hpp"
#include "parameters.hpp"

namespace py = pybind11;
using namespace py::literals;

namespace {

/// OSError selects its subclass, such as FileNotFoundError, from the error number.
void translate_file_error(std::exception_ptr error) {  // NOLINT(performance-*): pybind11's type.
  try {
    if (error) std::rethrow_exception(error);
  } catch (const std::filesystem::filesystem_error& failure) {
    const auto path = py::reinterpret_steal<py::object>(
        PyUnicode_DecodeFSDefault(somite::detail::to_utf8(failure.path1()).c_str()));
    // This maps a Windows error code to an errno value.
    const std::error_condition condition = failure.code().default_error_condition();
    py::set_error(PyExc_OSError, py::make_tuple(condition.value(), condition.message(), path));
  }
}

py::dict get_build_info() {
  const somite::BuildInfo info = somite::build_info();
  return py::dict("version"_a = info.version, "simd"_a = info.simd, "threads"_a = info.threads,
                  "compiler"_a = info.compiler, "cuda"_a = info.cuda, "openmp"_a = info.openmp);
}

}  // namespace

// No bound object but AtomicFile, which one thread owns, changes after its construction.
PYBIND11_MODULE(_core, module, py::mod_gil_not_used()) {
  using namespace somite::python;
  py::register_local_exception_translator(translate_file_error);
  module.attr("__version__") = SOMITE_VERSION;
  module.def("build_info", get_build_info,
             "Return the `version`, the instruction set in use (`simd`), the default number of "
             "`threads`, whether the build has `openmp` (if not, every call uses one thread), the "
             "`compiler`, and `cuda`: the first CUDA device's name, or 'not built', "
             "'no driver' or 'no device'.");
  module.def("get_option_choices", get_option_choices);
  module.def("get_default_parameters", [] { return to_parameters({}); });
  using somite::detail::AtomicFile;
  py::class_<AtomicFile>(module, "AtomicFile")
      .def(py::init<std::filesystem::path>())
      .def("close", &AtomicFile::close)
      .def("commit", &AtomicFile::commit, py::call_guard<py::gil_scoped_release>())
      .def("discard", &AtomicFile::discard);
  bind_device_array(module);
  bind_grid(module);
  bind_table(module);
  bind_sums(module);
  ModelClass model = bind_model(module);
  bind_queries(module, model);
  bind_clusters(model);
  bind_training(module, model);
}
