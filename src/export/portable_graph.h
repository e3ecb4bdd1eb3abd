#pragma once

#include <span>

#include "checkpoint/checkpoint.h"
#include "tasks/outputs.h"

namespace resnet {

inline constexpr const char* kNormalizedOutput = "normalized";

/// The model's calibrated graph in the operators that other runtimes share. It takes float32 images, and also
/// has the output above, and those of `outputs` that are neither names nor an activation. `kernels` are the
/// composite operators that one format has besides. Throws Error if an operator has no such form.
Graph portable_graph(const CheckpointInfo& model, std::span<const TaskOutput> outputs,
                     std::span<const Op> kernels = {});

/// `shape` as `fixed + batch * per_example`, for runtimes in which a shape is a tensor.
struct ShapeFormula {
  explicit ShapeFormula(const Shape& shape);
  Shape fixed, per_example;
};

}  // namespace resnet
