#include "backends/cpu/lower_quantized.h"

#include <numeric>

#include "backends/cpu/kernels/conv/quantized_conv.h"
#include "backends/cpu/kernels/row_steps.h"

namespace resnet::cpu {

bool QuantizedLowering::lower(const Node& node) {
  switch (node.op) {
    case Op::Quantize: lower_quantize(node); return true;
    case Op::Dequantize: lower_dequantize(node); return true;
    case Op::QuantizedConv2d: lower_convolution(node); return true;
    case Op::Add: return join_add(node);
    default: return false;
  }
}

void QuantizedLowering::lower_quantize(const Node& node) {
  const ValueId x = node.inputs[0];
  const ValueId result = node.outputs[0];
  const Deferred* open = values_.open_kernel(x);
  const bool joins = open != nullptr && !open->sink.mask;
  int64_t channels = shape(x).back();
  Deferred kernel;
  if (joins || channels >= kBlock) {
    kernel = values_.take_kernel(x, joins);
  } else {
    // A pixel of an image would fill little of a vector, so several make one row.
    constexpr int64_t kMostPixelsInRow = 64;
    channels *= std::gcd(element_count(shape(x)) / channels, kMostPixelsInRow);
    const Source rows = {.channels = channels, .x = values_.stored(x)};
    kernel.add = [this, rows](Sink& levels, Buffer*) { add_row_copy(plan_, rows, levels); };
  }
  Buffer* coefficients = add_level_coefficients(
      plan_, Direction::ToLevels, channels, values_.buffer(node.inputs[1]), values_.buffer(node.inputs[2]));
  Buffer* bytes = bytes_[result] = plan_.allocate(element_count(shape(x)), Element::U8);
  kernel.sink.channels = channels;
  kernel.sink.quantization = coefficients;
  kernel.sink.out = bytes;
  if (!kernel.scope.empty()) plan_.scope = kernel.scope;
  kernel.add(kernel.sink, kernel.filter_scale);
  values_.defer(result, {.add = [=, &plan = plan_](Sink& floats, Buffer*) {
                  add_row_copy(plan,
                               {Source::Kind::Quantized, floats.channels, bytes, nullptr,
                                add_level_coefficients(plan, Direction::FromLevels, floats.channels)},
                               floats);
                }});
}

void QuantizedLowering::lower_dequantize(const Node& node) {
  Buffer* coefficients =
      add_level_coefficients(plan_, Direction::FromLevels, shape(node.outputs[0]).back(),
                             values_.buffer(node.inputs[1]), values_.buffer(node.inputs[2]));
  const ValueId result = node.outputs[0];
  const Source source = {Source::Kind::Quantized, shape(result).back(), bytes_of(node.inputs[0]), nullptr,
                         coefficients};
  dequantized_[result] = source;
  values_.defer(result, {.add = [=, &plan = plan_](Sink& y, Buffer*) { add_row_copy(plan, source, y); }});
}

void QuantizedLowering::lower_convolution(const Node& node) {
  const auto& in = node.inputs;
  const Convolution conv = {shape(in[0])[0], shape(in[2])[2], shape(in[2])[3], node.as<WindowAttrs>()};
  const QuantizedOperands operands = {bytes_of(in[0]), values_.buffer(in[1]), values_.buffer(in[2]),
                                      values_.buffer(in[3])};
  values_.defer(node.outputs[0], {.add =
                                      [=, &plan = plan_](Sink& y, Buffer* scale) {
                                        add_quantized_convolution(plan, conv, operands, scale, y);
                                      },
                                  .takes_filter_scale = true});
}

bool QuantizedLowering::join_add(const Node& node) {
  for (const size_t side : {0, 1}) {
    const ValueId addend = node.inputs[side];
    const ValueId other = node.inputs[1 - side];
    const Deferred* open = values_.open_kernel(other);
    if (!dequantized_.contains(addend) || open == nullptr || shape(addend) != shape(other)) continue;
    const Sink& sink = open->sink;
    if (sink.addend || sink.mask || sink.activation != Activation::None) continue;
    Deferred kernel = values_.take_kernel(other, true);
    kernel.sink.addend = dequantized_.at(addend);
    values_.defer(node.outputs[0], std::move(kernel));
    return true;
  }
  return false;
}

Buffer* QuantizedLowering::bytes_of(ValueId levels) {
  Buffer*& bytes = bytes_[levels];
  if (bytes != nullptr) return bytes;
  const Source floats = values_.stored_source(levels);
  bytes = plan_.allocate(floats.x->size, Element::U8);
  Sink sink = {.channels = floats.channels,
               .quantization = add_level_coefficients(plan_, Direction::ToLevels, floats.channels),
               .out = bytes};
  add_row_copy(plan_, floats, sink);
  return bytes;
}

}  // namespace resnet::cpu
