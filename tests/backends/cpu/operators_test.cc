#include "backends/cpu/everywhere.h"

namespace resnet {
namespace {

class CpuOperator : public testing::TestWithParam<NamedCase> {};

TEST_P(CpuOperator, MatchesTheReference) {
  Case c;
  GetParam().build(c);
  EXPECT_TRUE(matches_everywhere(c));
}

INSTANTIATE_TEST_SUITE_P(All, CpuOperator, testing::ValuesIn(operator_cases()), case_name);

}  // namespace
}  // namespace resnet
