#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "arrays.hpp"

namespace somite::python {
namespace {

using namespace py::literals;

py::array_t<double> get_positions(const Grid& grid) {
  py::array_t<double> result({grid.units(), std::int64_t{2}});
  double* out = result.mutable_data();
  for (std::int64_t unit = 0; unit < grid.units(); ++unit) {
    const Position position = grid.position(unit);
    *out++ = position.x;
    *out++ = position.y;
  }
  return result;
}

py::array_t<std::int64_t> get_edges(const Grid& grid) {
  std::vector<std::int64_t> pairs;
  for (std::int64_t unit = 0; unit < grid.units(); ++unit) {
    for (const std::int64_t neighbor : grid.neighbors(unit)) {
      if (unit < neighbor) pairs.insert(pairs.end(), {unit, neighbor});
    }
  }
  return py::array_t<std::int64_t>({std::ssize(pairs) / 2, py::ssize_t{2}}, pairs.data());
}

template <class Result>
auto vectorize_over_units(Result (Grid::*method)(std::int64_t, std::int64_t) const) {
  return py::vectorize([method](const Grid* grid, std::int64_t a, std::int64_t b) {
    return (grid->*method)(validate_unit(*grid, a), validate_unit(*grid, b));
  });
}

py::object get_displacements(const Grid& grid, const Dense<std::int64_t>& a,
                             const Dense<std::int64_t>& b) {
  const auto get_component = [&](double Position::* component) {
    return py::vectorize([&](std::int64_t from, std::int64_t to) {
      return grid.displacement(validate_unit(grid, from), validate_unit(grid, to)).*component;
    })(a, b);
  };
  return py::module_::import("numpy").attr("stack")(
      py::make_tuple(get_component(&Position::x), get_component(&Position::y)), -1);
}

}  // namespace

void bind_grid(py::module_& module) {
  using Pair = std::pair<std::int64_t, std::int64_t>;
  py::class_<Grid>(module, "Grid")
      .def(py::init([](Pair shape, const std::string& kind, bool toroidal) {
             return Grid({.rows = shape.first, .cols = shape.second}, parse<GridKind>(kind),
                         toroidal);
           }),
           "shape"_a, "kind"_a = "rect", "toroidal"_a = false)
      .def_property_readonly(
          "shape", [](const Grid& grid) { return Pair(grid.shape().rows, grid.shape().cols); })
      .def_property_readonly("kind", [](const Grid& grid) { return name(grid.kind()); })
      .def_property_readonly("toroidal", &Grid::toroidal)
      .def_property_readonly("units", &Grid::units)
      .def_property_readonly("positions", get_positions)
      .def_property_readonly(
          "period", [](const Grid& grid) { return std::pair(grid.period().x, grid.period().y); })
      .def("distance", vectorize_over_units(&Grid::distance))
      .def("adjacent", vectorize_over_units(&Grid::adjacent))
      .def("displacement", get_displacements)
      .def("units_within",
           [](const Grid& grid, std::int64_t unit, double radius) {
             const auto units = grid.units_within(validate_unit(grid, unit), radius);
             return py::array_t<std::int64_t>(std::ssize(units), units.data());
           })
      .def("edges", get_edges);
}

}  // namespace somite::python
