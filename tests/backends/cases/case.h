#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "graph/backend.h"

namespace resnet {

/// A graph with all that it takes to run it. Values point at `graph`, so build a case where it stays.
struct Case {
  Graph graph;
  int64_t batch = 3;  ///< what `kBatch` is bound to, on each replica
  int replicas = 1;   ///< set it before adding inputs
  TensorMap variables, inputs;
  double tolerance = 2e-5;  ///< see `close_to`

  /// A new input of seeded normal values, none within 0.05 of zero. `shape` may hold `kBatch`.
  Value normal(const Shape& shape, DType dtype = DType::F32);
  /// A new input of seeded values in [low, high), rounded to `dtype`.
  Value uniform(const Shape& shape, double low, double high, DType dtype = DType::F32);
  /// A new input with these values.
  Value given(const Shape& shape, const std::vector<double>& values, DType dtype = DType::F32);
  /// A new variable of seeded normal values.
  Value variable(const std::string& name, const Shape& shape, DType dtype = DType::F32);
  /// Makes each value an output, named after its number and operator.
  void check(const std::vector<Value>& values);
  /// Checks `y`, and the gradient by each of `wrt` of a random weighting of it.
  void check_with_gradients(Value y, const std::vector<Value>& wrt);
};

/// What a run gives: its outputs, and all the case's variables after it.
struct Outcome {
  TensorMap outputs, variables;
};
/// Sets the variables, compiles, and runs once.
Outcome run_case(Backend& backend, const Case& c);

/// Types must be equal, and so must integers, NaN and infinities. Other elements may differ by `tolerance`
/// times the sum of their own size and the median size of the expected tensor's non-zero elements.
testing::AssertionResult close_to(const Tensor& actual, const Tensor& expected, double tolerance);
testing::AssertionResult close_to(const TensorMap& actual, const TensorMap& expected, double tolerance);

/// Runs the case on `backend` and on the reference, and compares outputs and variables.
testing::AssertionResult matches_reference(Backend& backend, const Case& c);

/// Small cases that between them use every operator. Their variables have distinct names, so that one back
/// end can run them all. For TEST_P, with `case_name` as the name generator.
struct NamedCase {
  const char* name;
  void (*build)(Case&);
};
const std::vector<NamedCase>& operator_cases();

inline std::string case_name(const testing::TestParamInfo<NamedCase>& info) { return info.param.name; }
inline void PrintTo(const NamedCase& named, std::ostream* stream) { *stream << named.name; }

}  // namespace resnet
