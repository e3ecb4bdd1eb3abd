// Activations as bytes, and the convolution that reads them.
#include "graph/quantization.h"

#include "graph/operators/rules.h"

namespace resnet::operators {
namespace {

Type per_channel(DType dtype, const Type& x) {
  expect(x.shape.size() >= 2 && x.shape.back() > 0, "channels last");
  return {dtype, {x.shape.back()}};
}

Types conversion_types(const Types& in, DType from, DType to) {
  expect_inputs(in, 3);
  if (in[0].dtype != from) fail("expected {} values", name_of(from));
  expect(in[1] == per_channel(DType::F32, in[0]) && in[2] == per_channel(DType::U8, in[0]),
         "an F32 scale and a U8 zero point for each channel");
  return {{to, in[0].shape}};
}

Types quantize_types(const Types& in, const Attrs&) { return conversion_types(in, DType::F32, DType::U8); }
Types dequantize_types(const Types& in, const Attrs&) { return conversion_types(in, DType::U8, DType::F32); }

Types quantized_conv_types(const Types& in, const Attrs& attrs) {
  expect_inputs(in, 4);
  const Type& levels = in[0];
  const Type& kernel = in[2];
  expect(levels.dtype == DType::U8 && kernel.dtype == DType::U8, "U8 images and a U8 kernel");
  Types out = infer_types(Op::Conv2d, {{DType::F32, levels.shape}, {DType::F32, kernel.shape}}, attrs);
  expect(std::get<WindowAttrs>(attrs).groups == 1, "one group");
  expect(element_count(kernel.shape) / kernel.shape.back() <= kMostQuantizedDepth,
         "at most 65536 weights a filter");
  expect(in[1] == per_channel(DType::U8, levels), "a U8 zero point for each channel");
  expect(in[3] == per_channel(DType::F32, kernel), "an F32 scale for each filter");
  return out;
}

Value as_float(Value levels) { return cast(levels, DType::F32); }

Values decompose_quantize(const Values& in, const Attrs&) {
  const Value exact = in[0] / in[1] + as_float(in[2]);
  const Value x = minimum(maximum(exact, scalar_like(exact, 0)), scalar_like(exact, kHighestLevel));
  const Value below = floor(x);
  const Value nearest_even = floor(x * 0.5 + 0.5) * 2;
  const Value half = scalar_like(x, 0.5);
  const Value nearest = select(less(x - below, half), below, below + 1);
  return {cast(select(equal(x - below, half), nearest_even, nearest), DType::U8)};
}

Values decompose_dequantize(const Values& in, const Attrs&) {
  return {(as_float(in[0]) - as_float(in[2])) * in[1]};
}

Values decompose_quantized_conv(const Values& in, const Attrs& attrs) {
  const Value centred = as_float(in[0]) - as_float(in[1]);
  return {add_node(Op::Conv2d, {centred, as_float(in[2]) - kKernelZeroPoint}, attrs) * in[3]};
}

}  // namespace

std::vector<Operator> quantization() {
  return {
      {.op = Op::Quantize,
       .name = "quantize",
       .types = quantize_types,
       .decomposition = decompose_quantize,
       .precision = Precision::Float32},
      {.op = Op::Dequantize,
       .name = "dequantize",
       .types = dequantize_types,
       .decomposition = decompose_dequantize,
       .precision = Precision::Float32},
      {.op = Op::QuantizedConv2d,
       .name = "quantized_conv2d",
       .attrs = WindowAttrs{},
       .types = quantized_conv_types,
       .decomposition = decompose_quantized_conv,
       .precision = Precision::Float32},
  };
}

}  // namespace resnet::operators

namespace resnet {

using operators::add_node;

Value quantize(Value x, Value scale, Value zero_point) {
  return add_node(Op::Quantize, {x, scale, zero_point});
}

Value dequantize(Value levels, Value scale, Value zero_point) {
  return add_node(Op::Dequantize, {levels, scale, zero_point});
}

Value quantized_conv2d(Value levels, Value zero_point, Value kernel, Value filter_scale,
                       const WindowAttrs& window) {
  return add_node(Op::QuantizedConv2d, {levels, zero_point, kernel, filter_scale}, window);
}

}  // namespace resnet
