#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "resnet/scope.h"

namespace resnet {

enum class Activation { Relu, Relu6, Silu, HardSwish, Gelu, GeluTanh, QuickGelu };

/// timm's names, in the enumerators' order. Checkpoints store them.
inline constexpr std::array<std::string_view, 7> kActivationNames = {
    "relu", "relu6", "silu", "hard_swish", "gelu", "gelu_tanh", "quick_gelu"};

/// By timm's or transformers' name.
std::optional<Activation> activation_named(std::string_view name);

Value activate(Value x, Activation activation);

}  // namespace resnet
