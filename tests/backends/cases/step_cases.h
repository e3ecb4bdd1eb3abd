#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "backends/cases/case.h"
#include "nn/step.h"

namespace resnet {

/// A whole training step of a narrow model on small images.
struct StepCase {
  std::string name;
  Network network;
  StepOptions options;
  int64_t micro_batch_size = 4;
};

/// ResNet-20 and ResNet-50 as v1 and v2, and a plain network with dropout. Between them they use every
/// optimiser. For TEST_P, with `step_case_name` as the name generator.
const std::vector<StepCase>& step_cases();
const StepCase& step_case(std::string_view name);

inline std::string step_case_name(const testing::TestParamInfo<StepCase>& info) { return info.param.name; }
inline void PrintTo(const StepCase& c, std::ostream* stream) { *stream << c.name; }

/// The first step of a case with one micro-batch, as a plain graph with its inputs.
Case first_step(const StepCase& c);

/// The worst over the steps compared.
struct StepErrors {
  double loss = 0;  ///< absolute
  /// Relative L2 error of what a step changed in `variable`. Each is judged alone, so that a wrong bias
  /// cannot hide among large kernels.
  double update = 0;
  std::string variable;

  bool acceptable() const { return loss <= 1e-4 && update <= 1e-3; }
};
std::ostream& operator<<(std::ostream& stream, const StepErrors& errors);

/// Takes three steps on both back ends, which must be new. Each begins from the state that `expected`
/// reached, since rounding errors would otherwise compound. Both cases must take batches of one size.
StepErrors compare_steps(Backend& tested, const StepCase& tested_case, Backend& expected,
                         const StepCase& expected_case);

/// The same case on `backend` and on the reference.
StepErrors compare_with_reference(Backend& backend, const StepCase& c);

}  // namespace resnet
