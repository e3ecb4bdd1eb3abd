#pragma once

#include <optional>
#include <string>

#include "checkpoint/checkpoint.h"
#include "graph/backend.h"

/// The type that a network's convolutions and products run in. Where `asked` is empty, that is --dtype auto.
/// The functions that give a type are collective: ranks that ask alike get one answer, whatever their
/// devices.
namespace resnet {

/// "fp32", "bf16" or "fp16".
std::string compute_type_name(DType dtype);

/// BF16 if that is faster than F32 on the device of every rank, and else F32. Never F16, whose range does not
/// suit every network.
DType fastest_dtype(const Backend& backend);

/// For results that need match no earlier ones, such as a new run's: auto is the fastest type.
/// Posts a notice unless the type is F32, or one that was asked for and is faster.
DType choose_dtype(std::optional<DType> asked, const Backend& backend);

/// For a trained model: auto is the type that it was last scored in if that is the fastest, and else F32.
/// An int8 model's other layers take the fastest.
/// Posts the same notices, and one if auto departs from the type of the scores.
DType choose_dtype(std::optional<DType> asked, const CheckpointInfo& model, const Backend& backend);

}  // namespace resnet
