// Bindings of the results that are additive over chunks and processes: sums, surveys and tallies.
#include <cstddef>
#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

#include "arrays.hpp"

namespace somite::python {
namespace {

using namespace py::literals;

template <class T>
T merge_copy(const T& a, const T& b) {
  const py::gil_scoped_release gil_release;
  T result = a;
  result.merge(b);
  return result;
}

Sums make_sums(const Dense<double>& origin, const Dense<double>& values,
               const Dense<double>& weights, const std::optional<Dense<double>>& column_weights,
               const Dense<double>& errors, double rows) {
  Sums sums{.units = weights.size(),
            .columns = origin.size(),
            .origin = to_vector(origin),
            .values = to_vector(values),
            .weights = to_vector(weights),
            .column_weights = column_weights ? to_vector(*column_weights) : std::vector<double>(),
            .errors = to_vector(errors),
            .rows = rows};
  if (!sums.empty() || !sums.values.empty()) sums.validate();
  return sums;
}

auto make_vector_getter(std::vector<double> Sums::* field) {
  return [field](const py::object& self) {
    const std::vector<double>& values = self.cast<const Sums&>().*field;
    return make_read_only_view(values.data(), {std::ssize(values)}, self);
  };
}

auto make_matrix_getter(std::vector<double> Sums::* field) {
  return [field](const py::object& self) -> py::object {
    const auto& sums = self.cast<const Sums&>();
    if (field == &Sums::column_weights && sums.column_weights.empty()) return py::none();
    return make_read_only_view((sums.*field).data(), {sums.units, sums.columns}, self);
  };
}

py::tuple reduce_sums(const py::object& self) {
  py::list fields;
  for (const char* name : {"origin", "values", "weights", "column_weights", "errors", "rows"}) {
    fields.append(self.attr(name));
  }
  return py::make_tuple(py::type::of(self), py::tuple(fields));
}

// A survey is pickled field by field. The structured bindings stop compiling if one is added.
auto tie_fields(auto& survey) {
  auto& [moments, pool] = survey;
  auto& [weight, mean, squares, min, max, rows, counted, total_weight] = moments;
  auto& [capacity, threshold, float64, sparse, keys, weights, values, starts, columns] = pool;
  return std::tie(weight, mean, squares, min, max, rows, counted, total_weight, capacity, threshold,
                  float64, sparse, keys, weights, values, starts, columns);
}

py::object pack(const auto& number) { return py::cast(number); }

template <class T>
py::object pack(const std::vector<T>& values) {
  return py::bytes(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
}

template <class T>
void unpack(py::handle packed, T& number) {
  number = packed.cast<T>();
}

template <class T>
void unpack(py::handle packed, std::vector<T>& values) {
  const auto bytes = packed.cast<std::string_view>();
  values.resize(bytes.size() / sizeof(T));
  bytes.copy(reinterpret_cast<char*>(values.data()), values.size() * sizeof(T));
}

py::tuple pack_survey(const Survey& survey) {
  return std::apply(
      [](const auto&... field) -> py::tuple { return py::make_tuple(pack(field)...); },
      tie_fields(survey));
}

Survey unpack_survey(const py::tuple& packed) {
  Survey survey;
  std::size_t index = 0;
  std::apply([&](auto&... field) { (unpack(packed[index++], field), ...); }, tie_fields(survey));
  return survey;
}

}  // namespace

void bind_sums(py::module_& module) {
  py::class_<Sums>(module, "Sums",
                   R"(The per-unit sums of a batch epoch, returned by `SOM.accumulate`.

Sums are immutable, can be pickled, and are merged with `+`. `Sums()` is the sum of no rows.)")
      .def(py::init(&make_sums), "origin"_a = py::tuple(), "values"_a = py::tuple(),
           "weights"_a = py::tuple(), "column_weights"_a = py::none(), "errors"_a = py::tuple(),
           "rows"_a = 0)
      .def_property_readonly("origin", make_vector_getter(&Sums::origin),
                             "`(columns,)`: the point to which `values` are relative.")
      .def_property_readonly("values", make_matrix_getter(&Sums::values),
                             "`(units, columns)`: each unit's weighted sum of `row - origin`.")
      .def_property_readonly("weights", make_vector_getter(&Sums::weights),
                             "`(units,)`: the weight of the rows that each unit won.")
      .def_property_readonly(
          "column_weights", make_matrix_getter(&Sums::column_weights),
          "`(units, columns)`: the observed values' weight. None if none was NaN.")
      .def_property_readonly("errors", make_vector_getter(&Sums::errors),
                             "`(units,)`: the weighted sum of those rows' distances.")
      .def_readonly("rows", &Sums::rows,
                    "The number of rows with a positive weight and an observed value.")
      .def("merge", merge_copy<Sums>, "other"_a,
           "Return the sums of both sets of rows, as `+` does.")
      .def("__add__", merge_copy<Sums>, py::is_operator())
      .def("__reduce__", reduce_sums);

  py::class_<Survey>(module, "Survey")
      .def(py::init())
      .def("__add__", merge_copy<Survey>, py::is_operator())
      .def("__iadd__",
           [](const py::object& self, const Survey& other) {
             auto& survey = self.cast<Survey&>();
             {
               const py::gil_scoped_release gil_release;
               survey.merge(other);
             }
             return self;
           })
      .def(py::pickle(&pack_survey, &unpack_survey));

  py::class_<Tally>(module, "Tally")
      .def(py::init<double, double>())
      .def("mean", &Tally::mean)
      .def("__add__",
           [](const Tally& a, const Tally& b) {
             return Tally{.total = a.total + b.total, .weight = a.weight + b.weight};
           })
      .def("__reduce__", [](const Tally& tally) {
        return py::make_tuple(py::type::of<Tally>(), py::make_tuple(tally.total, tally.weight));
      });
}

}  // namespace somite::python
