#include <gmock/gmock.h>

#include "backends/cases/step_cases.h"
#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/everywhere.h"
#include "backends/cpu/simd/target.h"
#include "backends/reference/reference_backend.h"

namespace resnet {
namespace {

class CpuStep : public testing::TestWithParam<StepCase> {};

TEST_P(CpuStep, MatchesTheReferenceOnEveryInstructionSet) {
  for (const std::string& set : instruction_sets_to_test()) {
    cpu::use_instruction_set(set);
    const StepErrors errors = compare_with_reference(*make_cpu_backend({.threads = 3}), GetParam());
    EXPECT_TRUE(errors.acceptable()) << set << ": " << errors;
  }
}
INSTANTIATE_TEST_SUITE_P(All, CpuStep, testing::ValuesIn(step_cases()), step_case_name);

TEST(CpuSteps, TheComparisonSeesOneSmallVariableGoWrong) {
  const StepCase& right = step_case("resnet20_v1");
  const auto with_shift = [&](double gradient_scale) {
    StepCase c = right;
    c.network.function = [&, gradient_scale](const Scope& scope, Value images, const ModelContext& context) {
      constexpr double kInfluence = 1e-3;
      const Value shift = scope.variable("shift", {context.classes}, {}, Role::Bias);
      const Value same_shift = stop_gradient(shift) + (shift - stop_gradient(shift)) * gradient_scale;
      return ModelOutputs{right.network.function(scope, images, context).logits + same_shift * kInfluence};
    };
    return c;
  };
  const StepErrors errors =
      compare_steps(*make_cpu_backend(), with_shift(1.5), *make_reference_backend(), with_shift(1));
  EXPECT_FALSE(errors.acceptable()) << errors;
  EXPECT_THAT(errors.variable, testing::HasSubstr("shift"));
}

TEST(CpuSteps, MicroBatchesMatchTheReference) {
  StepCase c = step_case("resnet20_v2");
  c.options.micro_batches = 3;
  const StepErrors errors = compare_with_reference(*make_cpu_backend(), c);
  EXPECT_TRUE(errors.acceptable()) << errors;
}

// Wide enough for Winograd and for whole vectors, which the shared cases are not.
TEST(CpuSteps, AFullWidthNetworkMatchesTheReference) {
  const auto function = [](const Scope& scope, Value x, const ModelContext& context) {
    x = relu(batch_norm(scope / "stem_norm", conv(scope / "stem", x, {.size = 3, .filters = 16})));
    const Value inner =
        relu(batch_norm(scope / "norm1", conv(scope / "conv1", x, {.size = 3, .filters = 24})));
    x = relu(x + batch_norm(scope / "norm2", conv(scope / "conv2", inner, {.size = 3, .filters = 16})));
    return ModelOutputs{dense(scope / "classifier", reduce_mean(x, {1, 2}), {.units = context.classes})};
  };
  StepCase c = step_case("resnet20_v1");
  c.network.function = function;
  const StepErrors errors = compare_with_reference(*make_cpu_backend(), c);
  EXPECT_TRUE(errors.acceptable()) << errors;
}

}  // namespace
}  // namespace resnet
