#include "backends/cases/case.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "backends/reference/reference_backend.h"
#include "core/dtype.h"
#include "core/random.h"
#include "core/shape.h"
#include "graph/gradients.h"

namespace resnet {
namespace {

Shape fed_shape(const Case& c, Shape shape) {
  const bool split = !shape.empty() && shape[0] == kBatch;
  std::ranges::replace(shape, kBatch, c.batch);
  if (split) shape[0] *= c.replicas;
  return shape;
}

double median_size(const Tensor& tensor) {
  std::vector<double> sizes;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (std::isnormal(tensor.at(i))) sizes.push_back(std::fabs(tensor.at(i)));
  }
  if (sizes.empty()) return 0;
  const auto middle = sizes.begin() + std::ssize(sizes) / 2;
  std::nth_element(sizes.begin(), middle, sizes.end());
  return *middle;
}

}  // namespace

Value Case::given(const Shape& shape, const std::vector<double>& values, DType dtype) {
  const std::string name = fmt::format("x{}", inputs.size());
  inputs[name] = Tensor(dtype, fed_shape(*this, shape), values);
  return graph.input(name, {dtype, shape});
}

Value Case::normal(const Shape& shape, DType dtype) {
  Random random({1, inputs.size()});
  std::vector<double> values(element_count(fed_shape(*this, shape)));
  for (double& value : values) {
    value = random.normal();
    value += std::copysign(0.05, value);
  }
  return given(shape, values, dtype);
}

Value Case::uniform(const Shape& shape, double low, double high, DType dtype) {
  Random random({2, inputs.size()});
  std::vector<double> values(element_count(fed_shape(*this, shape)));
  for (double& value : values) value = random.uniform(low, high);
  return given(shape, values, dtype);
}

Value Case::variable(const std::string& name, const Shape& shape, DType dtype) {
  const Variable described = {
      name, {dtype, shape}, {Initializer::Kind::Normal, is_float(dtype) ? 1.0 : 100.0}};
  variables[name] = initial_value(described, 3);
  return graph.variable(described);
}

void Case::check(const std::vector<Value>& values) {
  for (Value value : values) {
    graph.set_output(fmt::format("{} ({})", graph.outputs().size(), name_of(graph.producer(value.id()).op)),
                     value);
  }
}

void Case::check_with_gradients(Value y, const std::vector<Value>& wrt) {
  check({y});
  check(gradients(reduce_sum(y * normal(y.shape(), y.dtype())), wrt));
}

Outcome run_case(Backend& backend, const Case& c) {
  for (const auto& [name, value] : c.variables) backend.set_variable(name, value);
  Outcome outcome = {.outputs = backend.compile(c.graph, c.batch)->run(c.inputs)};
  for (const auto& [name, value] : c.variables) outcome.variables[name] = backend.get_variable(name);
  return outcome;
}

testing::AssertionResult close_to(const Tensor& actual, const Tensor& expected, double tolerance) {
  const Type actual_type = {actual.dtype(), actual.shape()};
  const Type type = {expected.dtype(), expected.shape()};
  if (actual_type != type) {
    return testing::AssertionFailure() << "is " << to_string(actual_type) << ", not " << to_string(type);
  }
  const double typical = median_size(expected);
  int64_t wrong = 0;
  std::string first;
  for (int64_t i = 0; i < expected.size(); ++i) {
    const double a = actual.at(i);
    const double e = expected.at(i);
    if (a == e || (std::isnan(a) && std::isnan(e))) continue;
    if (is_float(type.dtype) && std::isfinite(e) && std::fabs(a - e) <= tolerance * (std::fabs(e) + typical))
      continue;
    if (wrong++ == 0) first = fmt::format("element {} is {}, not {}", i, a, e);
  }
  if (wrong == 0) return testing::AssertionSuccess();
  return testing::AssertionFailure() << fmt::format("{} has {} wrong; {}", to_string(type), wrong, first);
}

testing::AssertionResult close_to(const TensorMap& actual, const TensorMap& expected, double tolerance) {
  std::string faults;
  for (const auto& [name, tensor] : actual) {
    if (!expected.contains(name)) faults += fmt::format("\n'{}' is not expected", name);
  }
  for (const auto& [name, tensor] : expected) {
    const auto result = actual.contains(name) ? close_to(actual.at(name), tensor, tolerance)
                                              : testing::AssertionFailure() << "is missing";
    if (!result) faults += fmt::format("\n'{}' {}", name, result.message());
  }
  return faults.empty() ? testing::AssertionSuccess() : testing::AssertionFailure() << faults;
}

testing::AssertionResult matches_reference(Backend& backend, const Case& c) {
  const Outcome expected = run_case(*make_reference_backend(c.replicas), c);
  const Outcome actual = run_case(backend, c);
  const auto outputs = close_to(actual.outputs, expected.outputs, c.tolerance);
  return outputs ? close_to(actual.variables, expected.variables, c.tolerance) : outputs;
}

}  // namespace resnet
