#pragma once

#include <numbers>
#include <optional>

#include "graph/node.h"

namespace resnet::cpu {

/// What a Source or a Sink can apply to each element.
enum class Activation { None, Relu, Relu6, Gelu, GeluTanh, Silu, HardSwish };

/// GELU's tanh form is x times the logistic function of a cubic in x, which has these two terms.
inline constexpr float kGeluTanhLinear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
inline constexpr float kGeluTanhCubic = 0.044715F * kGeluTanhLinear;

inline std::optional<Activation> activation_of(Op op) {
  switch (op) {
    case Op::Relu: return Activation::Relu;
    case Op::Relu6: return Activation::Relu6;
    case Op::Gelu: return Activation::Gelu;
    case Op::GeluTanh: return Activation::GeluTanh;
    case Op::Silu: return Activation::Silu;
    case Op::HardSwish: return Activation::HardSwish;
    default: return std::nullopt;
  }
}

/// For a gradient that takes the activation's input. ReLU's takes its output.
inline std::optional<Activation> activation_of_gradient(Op op) {
  switch (op) {
    case Op::Relu6Grad: return Activation::Relu6;
    case Op::GeluGrad: return Activation::Gelu;
    case Op::GeluTanhGrad: return Activation::GeluTanh;
    case Op::SiluGrad: return Activation::Silu;
    case Op::HardSwishGrad: return Activation::HardSwish;
    default: return std::nullopt;
  }
}

}  // namespace resnet::cpu
