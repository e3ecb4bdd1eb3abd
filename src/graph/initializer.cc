#include <cmath>

#include "core/dtype.h"
#include "core/random.h"
#include "graph/graph.h"

namespace resnet {
namespace {

// The deviation of a unit normal cut at two deviations.
constexpr double kTruncatedDeviation = 0.87962566103423978;

double draw(Initializer::Kind kind, Random& random) {
  switch (kind) {
    case Initializer::Kind::Constant: return 1;
    case Initializer::Kind::Normal: return random.normal();
    case Initializer::Kind::Uniform: return random.uniform(-1, 1);
    case Initializer::Kind::TruncatedNormal: break;
  }
  for (;;) {
    const double value = random.normal();
    if (std::fabs(value) <= 2) return value / kTruncatedDeviation;
  }
}

}  // namespace

Tensor initial_value(const Variable& variable, uint64_t seed) {
  const auto [kind, scale] = variable.initializer;
  if (scale == 0) return {variable.type.dtype, variable.type.shape};
  Tensor tensor(DType::F32, variable.type.shape);
  Random random({seed, hash_name(variable.name)});
  for (float& value : tensor.values<float>()) value = static_cast<float>(scale * draw(kind, random));
  return converted(tensor, variable.type.dtype);
}

}  // namespace resnet
