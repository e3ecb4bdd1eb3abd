#pragma once

#include <utility>

#include "core/dtype.h"
#include "core/error.h"
#include "core/shape.h"
#include "graph/operator.h"

/// Each file of this folder holds one group of operators: their rules, their rows, and the functions of
/// resnet/ops.h that add them to a graph. This header has what they share.
namespace resnet::operators {

std::vector<Operator> sources();
std::vector<Operator> elementwise();
std::vector<Operator> activations();
std::vector<Operator> reductions();
std::vector<Operator> shaping();
std::vector<Operator> products();
std::vector<Operator> windows();
std::vector<Operator> normalization();
std::vector<Operator> layer_normalization();
std::vector<Operator> self_attention();
std::vector<Operator> quantization();

/// Adds a node to the graph of its inputs.
Value add_node(Op op, const Values& inputs, Attrs attrs = {});
/// Counts a negative axis from the end.
int resolved_axis(Value x, int axis);

/// Far beyond any real size, and small enough that sums of sizes do not overflow.
inline constexpr int64_t kLargestAxis = int64_t{1} << 40;

// These throw an Error that says what was expected.
void expect(bool holds, const char* expectation);
void expect_inputs(const Types& in, size_t count);
void expect_one_float_type(const Types& in, size_t count);
void expect_valid_shape(const Shape& shape);

/// The type rule of an operator that takes one float tensor and gives another like it.
Types unary_float_types(const Types& in, const Attrs& attrs);
/// That of an elementwise gradient, (dy, x) of one shape -> dx.
Types unary_gradient_types(const Types& in, const Attrs& attrs);
/// Checks a norm's `activations` inputs of one type, and then `vectors` of one value a channel, whose type it
/// returns.
Type checked_channel_type(const Types& in, size_t activations, size_t vectors, const Attrs& attrs);
/// The number of `kBatch` axes, and the product of the others.
std::pair<int64_t, int64_t> symbolic_size(Shape shape);
Shape broadcast_shapes(Shape a, Shape b);

/// Sums a gradient over the axes along which `x` was broadcast.
Value sum_to(Value gradient, Value x);
/// Float32 if `x` is of half precision, else `x`.
Value widened(Value x);

}  // namespace resnet::operators
