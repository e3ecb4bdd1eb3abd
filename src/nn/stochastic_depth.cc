#include "nn/stochastic_depth.h"

#include "resnet/ops.h"

namespace resnet {

double drop_path_rate(double last_rate, int index, int blocks) {
  return blocks > 1 ? last_rate * index / (blocks - 1) : last_rate;
}

Value drop_path(const Scope& scope, Value branch, double rate) {
  if (!scope.training() || rate == 0) return branch;
  Shape one_for_each_example(branch.shape().size(), 1);
  one_for_each_example[0] = kBatch;
  const Value draws = (scope / "drop_path").random_uniform(one_for_each_example);
  const Value kept = cast(greater_equal(draws, scalar_like(draws, rate)), branch.dtype());
  return branch * (kept / (1 - rate));
}

}  // namespace resnet
