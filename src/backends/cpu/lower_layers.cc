#include "backends/cpu/lower_layers.h"

#include "backends/cpu/kernels/conv/convolution.h"
#include "backends/cpu/kernels/layers/batch_norm.h"

namespace resnet::cpu {
namespace {

// A Sink's stages in the order in which it applies them. An operator can join only after those in use. The
// last is an activation or a mask.
enum Stage { kBiasStage, kAddendStage, kLastStage, kNoStage };

// What a sum gains by fusing with an operand, least first: nothing; not storing the operand; not making a
// pass of its own.
enum class FusionPriority { None, LazySource, OpenKernel };

Stage first_free_stage(const Sink& sink) {
  if (sink.mask || sink.activation != Activation::None) return kNoStage;
  if (sink.addend) return kLastStage;
  return sink.bias != nullptr ? kAddendStage : kBiasStage;
}

Deferred deferred_convolution(Plan& plan, const Convolution& conv, const Source& x, Buffer* kernel) {
  return {.add = [=, &plan](Sink& y, Buffer* scale) { add_convolution(plan, conv, x, kernel, scale, y); },
          .takes_filter_scale = true};
}

Deferred deferred_input_gradient(Plan& plan, const Convolution& conv, const Source& dy, Buffer* kernel) {
  return {.add = [=, &plan](Sink& dx, Buffer*) { add_input_gradient(plan, conv, dy, kernel, dx); }};
}

bool same_window(const WindowAttrs& a, const WindowAttrs& b) {
  return a.height == b.height && a.width == b.width && a.stride == b.stride && a.padding == b.padding;
}

}  // namespace

bool LayerLowering::lower(const Node& node) {
  switch (node.op) {
    case Op::Conv2d:
    case Op::Conv2dInputGrad:
    case Op::Conv2dKernelGrad: lower_convolution(node); return true;
    case Op::MatMul: lower_product(node); return true;
    case Op::MaxPool:
    case Op::AvgPool:
    case Op::MaxPoolGrad:
    case Op::AvgPoolGrad: lower_pool(node); return true;
    case Op::BatchNormTraining: lower_training_norm(node); return true;
    case Op::BatchNormTrainingGrad:
    case Op::BatchNormInferenceGrad: lower_norm_gradient(node); return true;
    case Op::BatchNormInference: lower_inference_norm(node); return true;
    case Op::Add: return join_add(node);
    case Op::Relu: return join_relu(node);
    case Op::ReluGrad: return join_relu_gradient(node);
    default: break;
  }
  if (shape(node.outputs[0]).size() < 2) return false;
  if (const auto activation = activation_of(node.op)) return join_activation(node, *activation);
  if (const auto activation = activation_of_gradient(node.op))
    return join_activation_gradient(node, *activation);
  return false;
}

bool LayerLowering::can_join(ValueId id, int stage) {
  const Deferred* kernel = values_.open_kernel(id);
  return kernel != nullptr && first_free_stage(kernel->sink) <= stage;
}

bool LayerLowering::can_mask(ValueId id) {
  return can_join(id, kLastStage) && values_.open_kernel(id)->sink.addend.kind != Source::Kind::Quantized;
}

// Maxima have a large mean, which magnifies the rounding of the weights that take it off again. In a
// ResNet-50 the two such layers are 1.5% of the work, and in bfloat16 they would double the error of the
// logits.
DType LayerLowering::product_type(const Node& node) const {
  const auto& window = node.as<WindowAttrs>();
  const bool mixes_maxima = node.op == Op::Conv2d && window.height * window.width == 1 &&
                            values_.producer(node.inputs[0]).op == Op::MaxPool;
  return mixes_maxima ? DType::F32 : graph_.type(node.outputs[0]).dtype;
}

void LayerLowering::lower_convolution(const Node& node) {
  const ValueId result = node.outputs[0];
  const Shape& kernel = shape(node.op == Op::Conv2dKernelGrad ? result : node.inputs[1]);
  const auto& window = node.as<WindowAttrs>();
  const Convolution conv = {shape(node.inputs[0])[0], kernel[2] * window.groups, kernel[3], window,
                            product_type(node)};
  const Source first = values_.source(node.inputs[0]);
  if (node.op == Op::Conv2dKernelGrad) {
    return add_kernel_gradient(plan_, conv, first, values_.source(node.inputs[1]), values_.define(result));
  }
  const auto deferred = node.op == Op::Conv2d ? deferred_convolution : deferred_input_gradient;
  values_.defer(result, deferred(plan_, conv, first, values_.buffer(node.inputs[1])));
}

// A product is a 1x1 convolution over images of one pixel, and its transposed forms are that one's gradients.
void LayerLowering::lower_product(const Node& node) {
  const auto [transpose_a, transpose_b] = node.as<MatMulAttrs>();
  const ValueId result = node.outputs[0];
  const int64_t rows = shape(result)[0];
  const int64_t columns = shape(result)[1];
  const int64_t depth = shape(node.inputs[0])[transpose_a ? 0 : 1];
  const auto conv = [&](int64_t batch, int64_t channels, int64_t filters) {
    return Convolution{
        batch, channels, filters, {.image_height = 1, .image_width = 1}, graph_.type(result).dtype};
  };
  const Source a = values_.source(node.inputs[0]);
  Buffer* b = values_.buffer(node.inputs[1]);
  if (transpose_a) {
    if (transpose_b) b = add_gather(plan_, b, View({depth, columns}, {1, depth}), b->size);
    add_kernel_gradient(plan_, conv(depth, rows, columns), {.channels = columns, .x = b}, a,
                        values_.define(result));
  } else if (transpose_b) {
    values_.defer(result, deferred_input_gradient(plan_, conv(rows, columns, depth), a, b));
  } else {
    values_.defer(result, deferred_convolution(plan_, conv(rows, depth, columns), a, b));
  }
}

Pooling LayerLowering::add_pool(const Node& node, ValueId x, Buffer* y) {
  const bool average = node.op == Op::AvgPool;
  const bool has_gradient = !average && std::ranges::count(graph_.nodes(), Op::MaxPoolGrad, &Node::op) > 0;
  Pooling pooling = {shape(x)[0], node.as<WindowAttrs>(), average};
  constexpr int64_t kMostWholeBf16 = 256;
  const bool taps_fit_bf16 = pooling.window.height * pooling.window.width <= kMostWholeBf16;
  if (has_gradient) pooling.winners = plan_.allocate(y->size, taps_fit_bf16 ? y->element : Element::F32);
  add_pooling(plan_, pooling, values_.source(x), y);
  if (pooling.winners != nullptr) max_pools_.emplace(x, pooling);
  return pooling;
}

void LayerLowering::lower_pool(const Node& node) {
  if (node.op == Op::MaxPool || node.op == Op::AvgPool) {
    add_pool(node, node.inputs[0], values_.define_stored(node.outputs[0]));
    return;
  }
  Buffer* dy = values_.stored(node.inputs[0]);
  Pooling pooling = {shape(node.inputs[0])[0], node.as<WindowAttrs>(), node.op == Op::AvgPoolGrad};
  if (node.op == Op::MaxPoolGrad) {
    for (auto [earlier, end] = max_pools_.equal_range(node.inputs[1]); earlier != end; ++earlier) {
      if (same_window(earlier->second.window, pooling.window)) pooling = earlier->second;
    }
    if (pooling.winners == nullptr) pooling = add_pool(node, node.inputs[1], plan_.allocate(dy->size));
  }
  values_.defer(node.outputs[0], {.add = [=, &plan = plan_](Sink& dx, Buffer*) {
                  add_pooling_gradient(plan, pooling, dy, dx);
                }});
}

void LayerLowering::lower_training_norm(const Node& node) {
  const auto& in = node.inputs;
  const auto& out = node.outputs;
  const Sink sums = values_.sums_of(in[0], {.sums = Sink::Sums::Moments});
  const Norm norm = {values_.buffer(in[1]), values_.buffer(in[2]), values_.define(out[1]),
                     values_.define(out[2]), node.as<NormAttrs>().epsilon};
  values_.define_lazy(out[0], {Source::Kind::Affine, sums.channels, sums.out, nullptr,
                               add_batch_statistics(plan_, sums, norm)});
}

void LayerLowering::lower_norm_gradient(const Node& node) {
  const auto& in = node.inputs;
  const auto& out = node.outputs;
  Buffer* x = values_.stored(in[1]);
  const Norm norm = {values_.buffer(in[2]), nullptr, values_.buffer(in[3]), values_.buffer(in[4]),
                     node.as<NormAttrs>().epsilon};
  const Sink sums =
      values_.sums_of(in[0], {.sums = Sink::Sums::NormGrad, .normalised = x, .mean = norm.mean});
  const Statistics statistics = node.op == Op::BatchNormTrainingGrad ? Statistics::OfBatch : Statistics::Held;
  Buffer* coefficients =
      add_norm_gradients(plan_, sums, norm, statistics, values_.define(out[1]), values_.define(out[2]));
  if (statistics == Statistics::Held) {
    values_.define_lazy(out[0], {Source::Kind::Affine, sums.channels, sums.out, nullptr, coefficients});
  } else if (sums.out->element == x->element) {
    values_.define_lazy(out[0], {Source::Kind::NormGrad, sums.channels, sums.out, x, coefficients});
  } else {
    values_.define_lazy(out[0], {Source::Kind::NormGrad, sums.channels, values_.buffer(in[0]),
                                 values_.buffer(in[1]), coefficients});
  }
}

void LayerLowering::lower_inference_norm(const Node& node) {
  const auto& in = node.inputs;
  const Norm norm = {values_.buffer(in[1]), values_.buffer(in[2]), values_.buffer(in[3]),
                     values_.buffer(in[4]), node.as<NormAttrs>().epsilon};
  Buffer* shift = plan_.allocate(norm.gamma->size);
  Buffer* coefficients = add_norm_coefficients(plan_, norm, shift);
  if (!can_join(in[0], kBiasStage) || !values_.open_kernel(in[0])->takes_filter_scale) {
    values_.define_lazy(node.outputs[0],
                        {Source::Kind::Affine, shift->size, values_.stored(in[0]), nullptr, coefficients});
    return;
  }
  Deferred folded = values_.take_kernel(in[0], true);
  folded.filter_scale = coefficients;
  folded.sink.bias = shift;
  values_.defer(node.outputs[0], std::move(folded));
}

bool LayerLowering::join_add(const Node& node) {
  const ValueId result = node.outputs[0];
  // The later operand is the one to join: the earlier one must be stored before it runs.
  ValueId main = std::max(node.inputs[0], node.inputs[1]);
  ValueId other = std::min(node.inputs[0], node.inputs[1]);
  const auto fusion_priority = [&](ValueId id) {
    if (can_join(id, kAddendStage)) return FusionPriority::OpenKernel;
    return values_.lazy(id) ? FusionPriority::LazySource : FusionPriority::None;
  };
  if (fusion_priority(other) > fusion_priority(main)) std::swap(main, other);
  if (fusion_priority(main) == FusionPriority::None || shape(main) != shape(result)) return false;

  const bool is_bias = shape(other) == Shape{shape(result).back()};
  if (!is_bias && shape(other) != shape(result)) return false;
  Buffer* bias = is_bias ? values_.buffer(other) : nullptr;
  Source operand = values_.source(other);
  if (operand.kind != Source::Kind::Affine) operand = values_.stored_source(other);
  Deferred kernel = values_.take_kernel(main, can_join(main, is_bias ? kBiasStage : kAddendStage));
  if (is_bias) {
    kernel.sink.bias = bias;
  } else {
    kernel.sink.addend = operand;
  }
  values_.defer(result, std::move(kernel));
  return true;
}

bool LayerLowering::join_relu(const Node& node) {
  const ValueId x = node.inputs[0];
  if (Source lazy = values_.lazy(x); lazy.kind == Source::Kind::Affine) {
    lazy.kind = Source::Kind::AffineRelu;
    values_.define_lazy(node.outputs[0], lazy);
    return true;
  }
  if (!can_join(x, kLastStage)) return false;
  Deferred kernel = values_.take_kernel(x, true);
  kernel.sink.activation = Activation::Relu;
  values_.defer(node.outputs[0], std::move(kernel));
  return true;
}

// Worth a pass of its own on images even with nothing to join, since batch norm's sums usually follow.
bool LayerLowering::join_relu_gradient(const Node& node) {
  const ValueId dy = node.inputs[0];
  const ValueId y = node.inputs[1];
  const bool recomputed = values_.lazy(y).kind == Source::Kind::AffineRelu;
  if (!can_join(dy, kLastStage) && !recomputed && shape(y).size() != 4) return false;
  const Source mask = recomputed ? values_.lazy(y) : values_.stored_source(y);
  Deferred kernel = values_.take_kernel(dy, can_mask(dy));
  kernel.sink.mask = mask;
  values_.defer(node.outputs[0], std::move(kernel));
  return true;
}

Source LayerLowering::activated_source(ValueId x, Activation activation) {
  Source source = values_.lazy(x).kind == Source::Kind::Affine ? values_.lazy(x) : values_.stored_source(x);
  source.kind = Source::Kind::Activated;
  source.activation = activation;
  return source;
}

// In training the gradient needs the activation's input, so only that is stored, and readers activate it.
bool LayerLowering::join_activation(const Node& node, Activation activation) {
  const ValueId x = node.inputs[0];
  if (!can_join(x, kLastStage)) {
    values_.define_lazy(node.outputs[0], activated_source(x, activation));
    return true;
  }
  Deferred kernel = values_.take_kernel(x, true);
  kernel.sink.activation = activation;
  values_.defer(node.outputs[0], std::move(kernel));
  return true;
}

bool LayerLowering::join_activation_gradient(const Node& node, Activation activation) {
  const ValueId dy = node.inputs[0];
  const Source mask = activated_source(node.inputs[1], activation);
  Deferred kernel = values_.take_kernel(dy, can_mask(dy));
  kernel.sink.mask = mask;
  values_.defer(node.outputs[0], std::move(kernel));
  return true;
}

}  // namespace resnet::cpu
