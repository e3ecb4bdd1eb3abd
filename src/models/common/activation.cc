#include "models/common/activation.h"

#include <algorithm>

#include "resnet/activations.h"
#include "resnet/ops.h"

namespace resnet {

std::optional<Activation> activation_named(std::string_view name) {
  if (name == "swish") return Activation::Silu;
  if (name == "gelu_new" || name == "gelu_pytorch_tanh") return Activation::GeluTanh;
  const auto* found = std::ranges::find(kActivationNames, name);
  if (found == kActivationNames.end()) return std::nullopt;
  return static_cast<Activation>(found - kActivationNames.begin());
}

Value activate(Value x, Activation activation) {
  constexpr double kQuickGeluSlope = 1.702;
  switch (activation) {
    case Activation::Relu: return relu(x);
    case Activation::Relu6: return relu6(x);
    case Activation::Silu: return silu(x);
    case Activation::HardSwish: return hard_swish(x);
    case Activation::Gelu: return gelu(x);
    case Activation::GeluTanh: return gelu_tanh(x);
    case Activation::QuickGelu: return x * sigmoid(kQuickGeluSlope * x);
  }
  return x;
}

}  // namespace resnet
