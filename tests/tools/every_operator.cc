// A custom model whose answer depends on every public operator that inference may use, to test exports.
#include <resnet/model.h>

#include <resnet/activations.h>
#include <resnet/transformer.h>
#include <vector>

namespace {

using namespace resnet;

Value weights(const Scope& scope, std::string_view name, const Shape& shape) {
  return scope.variable(name, shape, {Initializer::Kind::Normal, 1}, Role::Kernel);
}

Value image_operators(const Scope& scope, Value images) {
  const Value x = conv(scope / "conv", images,
                       {.size = 2, .filters = 4, .stride = 2, .padding = Padding{0, 1, 2, 0}, .bias = true});
  const Value gate = sigmoid(dense(scope / "gate", global_mean(x), {.units = 4}));
  const Value gated = batch_norm(scope / "norm", x) * reshape(gate, {kBatch, 1, 1, 4});
  const Value column = slice(weights(scope, "column", {9, 4}), {0, 0}, {x.shape()[2], 4});
  const Value pooled =
      max_pool(gated + column, {3, 2, {1, 1, 0, 2}}) + avg_pool(relu(gated), {3, 2, {0, 2, 1, 1}});
  const Value kernel = tanh(weights(scope, "computed", {1, 1, 4, 3}));
  const Value turned = transpose(pad(conv2d(pooled, kernel), {0, 1, 0, 0}, {0, 0, 2, 1}), {0, 2, 1, 3});
  return concat({flatten(avg_pool(turned)), reduce_max(gated, {1, 2}), flatten(reduce_min(pooled, {3}))}, 1);
}

Value token_operators(const Scope& scope, Value images) {
  Value x = conv(scope / "patches", images, {.size = 2, .filters = 8, .stride = 2, .padding = Padding{}});
  x = silu(conv(scope / "depthwise", x, {.size = 3, .filters = 8, .stride = 2, .groups = 8}));
  x = hard_swish(conv(scope / "grouped", x, {.size = 3, .filters = 12, .groups = 2}));
  x = reshape(x, {kBatch, x.shape()[1] * x.shape()[2], 12});
  x = attention(dense(scope / "qkv", layer_norm(scope / "norm", x), {.units = 18}), 2);
  const Value pairs = 4 * matmul(x, x, true, false) / static_cast<double>(x.shape()[1]);
  return flatten(gelu(pairs) + gelu_tanh(-pairs) + erf(pairs) + relu6(3 * pairs) + hard_sigmoid(pairs));
}

std::vector<Value> vector_operators(const Scope& scope, Value x) {
  const Value zero = scalar_like(x, 0);
  const Value size = abs(x) + 1;
  const TopK top = top_k(x, 2);
  const Value ones = broadcast_to(scalar_like(x, 1), {kBatch, 6});
  const Value gamma = reduce_mean(ones, {0});
  return {
      -x + sign(x) * floor(x / 100) + exp(-size) + log(size) + sqrt(size) + rsqrt(size) + pow(size, tanh(x)),
      select(less(x, zero), minimum(x, -ones), maximum(x, ones)) * cast(is_finite(x), DType::F32),
      cast(equal(less_equal(x, ones), greater(x, -ones)), DType::F32) + cast(cast(x, DType::U8), DType::F32),
      top.values,
      flatten(one_hot(top.indices, 6)),
      softmax(all_reduce(stop_gradient(x))),
      reshape(softmax_cross_entropy(x, softmax(-x)), {kBatch, 1}),
      batch_norm(scope / "flat_norm", x),
      x * reduce_sum(batch_norm_training(weights(scope, "table", {5, 6}), gamma, gamma, 1e-3).variance),
      transpose(matmul(weights(scope, "mix", {6, 2}), x, true, true), {1, 0})};
}

ModelOutputs every_operator(const Scope& scope, Value images, const ModelContext& context) {
  const Value hidden = dense(scope / "hidden", image_operators(scope, images), {.units = 6});
  std::vector<Value> parts = vector_operators(scope, hidden);
  parts.push_back(token_operators(scope / "tokens", images));
  const Value features = concat(parts, 1);
  return {dense(scope / "classifier", features / 4, {.units = context.classes}), features};
}

}  // namespace

int main(int argc, char** argv) { return resnet::main(argc, argv, {"every_operator", every_operator}); }
