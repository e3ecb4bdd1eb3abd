// Tokens are [batch, 1, tokens, width] throughout.
#include "models/vit/network.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "models/common/classifier.h"
#include "nn/stochastic_depth.h"
#include "resnet/transformer.h"

namespace resnet {
namespace {

using FinalNorm = VitShape::FinalNorm;
using Pooling = VitShape::Pooling;

constexpr int kTokenAxis = 2;
constexpr Initializer kSmallNormal = {Initializer::Kind::TruncatedNormal, 0.02};

int64_t token_count(Value tokens) { return tokens.shape()[kTokenAxis]; }

Value tokens_between(Value tokens, int64_t begin, int64_t end) {
  if (end - begin == token_count(tokens)) return tokens;
  const Shape shape = tokens.shape();
  return slice(tokens, {0, 0, begin, 0}, {shape[0], 1, end - begin, shape[3]});
}

Value join_tokens(const std::vector<Value>& parts) {
  return parts.size() == 1 ? parts[0] : concat(parts, kTokenAxis);
}

/// As [batch, width].
Value token_at(Value tokens, int64_t index) { return flatten(tokens_between(tokens, index, index + 1)); }

Value norm(const Scope& scope, Value x, const VitShape& shape) {
  return normalize(scope, x, shape.norm, shape.epsilon);
}

DenseLayer linear(int units, bool bias = true) {
  return {.units = units, .bias = bias, .initializer = kSmallNormal};
}

Value embedding(const Scope& scope, std::string_view name, int count, const VitShape& shape) {
  return scope.variable(name, {1, 1, count, shape.width}, kSmallNormal, Role::Embedding);
}

/// As [batch, rows, columns, width].
Value embed_patches(const Scope& scope, Value images, const VitShape& shape) {
  for (const int64_t side : {images.shape()[1], images.shape()[2]}) {
    // Some weights were trained with a remainder that no patch covers, such as 384 pixels in patches of 14.
    if (side != shape.image_size) require_whole_patches(side, shape.patch);
  }
  const auto inputs = static_cast<double>(images.shape()[3] * shape.patch * shape.patch);
  const Value patches = conv(scope / "patches", images,
                             {.size = shape.patch,
                              .filters = shape.width,
                              .stride = shape.patch,
                              .padding = Padding{},
                              .bias = !shape.pre_norm,
                              .initializer = Initializer{Initializer::Kind::Uniform, 1 / std::sqrt(inputs)}});
  return shape.patch_norm ? norm(scope / "patch_norm", patches, shape) : patches;
}

/// The tokens before the patches, with their positions, for each example.
Value prefix_tokens(const Scope& scope, Value positions, const VitShape& shape) {
  std::vector<Value> parts;
  if (shape.class_token) parts.push_back(embedding(scope, "class_token", 1, shape));
  if (shape.distillation_token) parts.push_back(embedding(scope, "distillation_token", 1, shape));
  if (shape.registers > 0) parts.push_back(embedding(scope, "registers", shape.registers, shape));
  Value tokens = join_tokens(parts);
  if (const int positioned = shape.prefix_positions(); positioned > 0) {
    const int others = shape.prefix_tokens() - positioned;
    tokens = tokens + pad(tokens_between(positions, 0, positioned), {0, 0, 0, 0}, {0, 0, others, 0});
  }
  return broadcast_to(tokens, {kBatch, 1, shape.prefix_tokens(), shape.width});
}

Value stem(const Scope& scope, Value images, const VitShape& shape) {
  const Value patches = embed_patches(scope, images, shape);
  const int64_t rows = patches.shape()[1];
  const int64_t columns = patches.shape()[2];

  const int side = shape.grid();
  const Value positions = embedding(scope, "positions", shape.prefix_positions() + side * side, shape);
  const Value grid = reshape(tokens_between(positions, shape.prefix_positions(), token_count(positions)),
                             {side, side, shape.width});
  const Value placed = patches + resample(scope, grid, rows, columns, shape.resampling);

  Value x = reshape(placed, {kBatch, 1, rows * columns, shape.width});
  if (shape.prefix_tokens() > 0) x = join_tokens({prefix_tokens(scope, positions, shape), x});
  return shape.pre_norm ? norm(scope / "norm", x, shape) : x;
}

/// The first half of the channels, activated, gates the second.
Value gate(Value x, Activation activation) {
  Shape half = x.shape();
  half[3] /= 2;
  return activate(slice(x, {0, 0, 0, 0}, half), activation) * slice(x, {0, 0, 0, half[3]}, half);
}

Value mlp(const Scope& scope, Value x, const VitShape& shape) {
  const int units = shape.gated_mlp ? 2 * shape.mlp_width : shape.mlp_width;
  x = dense(scope / "mlp1", x, linear(units, shape.projection_bias));
  x = shape.gated_mlp ? gate(x, shape.activation) : activate(x, shape.activation);
  if (shape.inner_norms) x = norm(scope / "mlp_norm", x, shape);
  return branch_output(scope / "mlp2", x, linear(shape.width, shape.projection_bias), shape.layer_scale);
}

/// Returns only the first `wanted` tokens. The others are still attended to.
Value block(const Scope& scope, Value x, int64_t wanted, const VitShape& shape, double drop_rate) {
  Value y = norm(scope / "norm1", x, shape);
  y = attention(dense(scope / "qkv", y, linear(3 * shape.width, shape.qkv_bias)), shape.heads);
  y = tokens_between(y, 0, wanted);
  if (shape.inner_norms) y = norm(scope / "attention_norm", y, shape);
  y = branch_output(scope / "projection", y, linear(shape.width, shape.projection_bias), shape.layer_scale);
  x = tokens_between(x, 0, wanted) + drop_path(scope, y, drop_rate);
  y = mlp(scope, norm(scope / "norm2", x, shape), shape);
  return x + drop_path(scope, y, drop_rate);
}

// Every token asks the one learnt query, so any row of the result will do.
Value attention_pool(const Scope& scope, Value x, const VitShape& shape) {
  const Value query = dense(scope / "q", embedding(scope, "query", 1, shape), linear(shape.width));
  const Value keys_and_values = dense(scope / "kv", x, linear(2 * shape.width));
  x = attention(concat({broadcast_to(query, x.shape()), keys_and_values}, -1), shape.heads);
  x = dense(scope / "projection", token_at(x, 0), linear(shape.width));
  const Value hidden = dense(scope / "mlp1", norm(scope / "norm2", x, shape), linear(shape.mlp_width));
  return x + dense(scope / "mlp2", activate(hidden, shape.activation), linear(shape.width));
}

Value pool(const Scope& scope, Value x, const VitShape& shape) {
  if (shape.pooling == Pooling::ClassToken) return token_at(x, 0);
  if (shape.pooling == Pooling::ClassAndDistillation) return (token_at(x, 0) + token_at(x, 1)) / 2;
  const Value pooled = tokens_between(x, shape.pools_all_tokens ? 0 : shape.prefix_tokens(), token_count(x));
  if (shape.pooling == Pooling::Attention) return attention_pool(scope, pooled, shape);
  const Value mean = global_mean(pooled);
  return shape.pooling == Pooling::Mean ? mean : concat({token_at(x, 0), mean}, -1);
}

// Not unit length, under which the features would be too small for a classifier that is trained later.
Value with_unit_rms(Value features) {
  constexpr double kLeastMeanSquare = 1e-12;
  return features * rsqrt(reduce_mean(features * features, {-1}, /*keep_dims=*/true) + kLeastMeanSquare);
}

/// Each channel's mean and deviation over the patches, which tell of colour and texture. Patches are
/// normalised first, since a few of them are far larger than the rest.
Value patch_statistics(const Scope& scope, Value x, const VitShape& shape) {
  constexpr double kLeastVariance = 1e-6;  // keeps the root's slope finite
  const Value zeros = scope.constant(Tensor(DType::F32, {shape.width}));
  const Value patches =
      tokens_between(layer_norm(x, zeros + 1, zeros, shape.epsilon), shape.prefix_tokens(), token_count(x));
  const Value mean = global_mean(patches);
  const Value centred = patches - reshape(mean, {kBatch, 1, 1, shape.width});
  return concat({mean, sqrt(global_mean(centred * centred) + kLeastVariance)}, -1);
}

/// How many of the last block's first tokens the features are made of.
int64_t pooled_tokens(Value x, const VitShape& shape) {
  if (shape.pooling == Pooling::ClassToken) return 1;
  return shape.pooling == Pooling::ClassAndDistillation ? 2 : token_count(x);
}

Value distilled_logits(const Scope& root, Value x, const VitShape& shape) {
  const Value own = classify(root, token_at(x, 0), shape.classes, shape.classifier_init).logits;
  const Value distilled = dense(root / "classifier/distilled", token_at(x, 1), {.units = shape.classes});
  return (own + distilled) / 2;
}

}  // namespace

void require_whole_patches(int64_t side, int patch) {
  if (side % patch == 0) return;
  const int64_t smaller = side - side % patch;
  const std::string nearest =
      smaller == 0 ? std::to_string(patch) : fmt::format("{} or {}", smaller, smaller + patch);
  fail_usage(
      "this ViT cuts images into patches of {} pixels, which do not fit a side of {}; use a size such as {}",
      patch, side, nearest);
}

ModelOutputs build_vit(const Scope& root, Value images, const VitShape& shape, double stochastic_depth) {
  validate(shape);
  Value x = stem(root / "stem", images, shape);
  const std::vector<int> inner_blocks = shape.inner_feature_blocks();
  std::vector<Value> inner_features;
  for (int number = 1; number <= shape.depth; ++number) {
    const bool is_read = std::ranges::count(inner_blocks, number) > 0;
    const int64_t wanted = number == shape.depth && !is_read ? pooled_tokens(x, shape) : token_count(x);
    const double drop_rate = drop_path_rate(stochastic_depth, number - 1, shape.depth);
    x = block(root / fmt::format("block{}", number), x, wanted, shape, drop_rate);
    if (is_read) inner_features.push_back(patch_statistics(root, x, shape));
  }
  const Scope head = root / "head";
  if (shape.final_norm == FinalNorm::BeforePooling) x = norm(head / "norm", x, shape);
  Value features = pool(head, x, shape);
  if (shape.final_norm == FinalNorm::AfterPooling) features = norm(head / "norm", features, shape);
  if (shape.normalized_features) features = with_unit_rms(features);
  if (shape.inner_features) features = concat({features, concat(inner_features, -1)}, -1);
  if (shape.distilled_classifier) return {.logits = distilled_logits(root, x, shape), .features = features};
  return classify(root, features, shape.classes, shape.classifier_init);
}

Value build_text_tower(const Scope& root, Value tokens, const VitShape& shape, int features) {
  validate_blocks(shape);
  const auto length = static_cast<int>(token_count(tokens));
  Value x = tokens + embedding(root / "stem", "positions", length, shape);
  for (int number = 1; number <= shape.depth; ++number)
    x = block(root / fmt::format("block{}", number), x, length, shape, /*drop_rate=*/0);
  const Scope head = root / "head";
  return dense(head / "projection", norm(head / "norm", token_at(x, length - 1), shape), linear(features));
}

}  // namespace resnet
