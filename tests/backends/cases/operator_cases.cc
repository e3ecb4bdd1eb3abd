// Sizes are small, odd and all different, so that a swapped axis or a mishandled tail shows.
#include <cmath>

#include "backends/cases/case.h"
#include "graph/gradients.h"
#include "graph/quantization.h"
#include "resnet/activations.h"
#include "resnet/transformer.h"

namespace resnet {
namespace {

using enum DType;
constexpr double kInf = INFINITY;
constexpr double kNan = NAN;

Value special_values(Case& c, const Shape& shape) {
  return c.given(shape, {kNan, kInf, -kInf, 0, 1, -1, 2.5, -2, 200, -200, 0.5}, F32);
}

void check_unary(Case& c, Value x, Value positive) {
  c.check({-x, abs(x), sign(x), floor(x), exp(x), tanh(x), sigmoid(x), relu(x), is_finite(x),
           stop_gradient(x), log(positive), sqrt(positive), rsqrt(positive)});
}

void check_comparisons(Case& c, Value a, Value b) {
  c.check({equal(a, b), less(a, b), less_equal(a, b), select(greater(a, b), a, b)});
}

void check_ring(Case& c, Value a, Value b) {
  c.check({a + b, a - b, a * b, maximum(a, b), minimum(a, b)});
  check_comparisons(c, a, b);
}

void unary(Case& c) {
  const Value x = c.normal({kBatch, 5, 7}) * 3;
  check_unary(c, x, c.uniform({37}, 0.01, 9));
}

void unary_special_values(Case& c) {
  const Value x = special_values(c, {11});
  check_unary(c, x, x);
}

void binary_broadcasts(Case& c) {
  const Value x = c.normal({kBatch, 5, 2, 7});
  for (const Shape& shape : {Shape{kBatch, 5, 2, 7}, {7}, {}, {5, 1, 1}, {kBatch, 1, 1, 7}}) {
    const Value y = c.normal(shape);
    c.check({x + y, y - x, x / y, maximum(y, x)});
  }
  const Value column = c.uniform({5, 1}, 0.1, 3);
  const Value row = c.normal({kBatch, 1, 19});
  check_ring(c, column, row);
  c.check({pow(column, row), pow(x, scalar_like(x, 3))});
}

void binary_special_values(Case& c) {
  const Value a = special_values(c, {11, 1});
  const Value b = special_values(c, {11});
  check_ring(c, a, b);
  c.check({a / b, pow(a, c.given({5}, {0, 1, 2, -1, 3}))});
  c.check({c.graph.add(Op::ReluGrad, {broadcast_to(a, {11, 11}), broadcast_to(b, {11, 11})})});
}

void integers(Case& c) {
  const Value small = c.uniform({kBatch, 7}, -4, 4, I32);
  check_ring(c, small, c.uniform({7}, -4, 4, I32));
  // Neighbours that float32 cannot tell apart.
  const Value large = c.given({3, 1}, {16777217, 16777216, -1000000001}, I32);
  check_ring(c, large, c.given({2}, {1, -2}, I32));
  check_comparisons(c, large, reshape(large, {3}));
}

void bytes_and_booleans(Case& c) {
  const Value bytes = c.given({5}, {0, 1, 127, 128, 255}, U8);
  check_comparisons(c, bytes, reshape(bytes, {5, 1}));
  const Value flags = c.given({2}, {0, 1}, Bool);
  check_comparisons(c, flags, reshape(flags, {2, 1}));
}

void selections(Case& c) {
  const Value x = c.normal({kBatch, 5, 7});
  const Value mask = greater(c.normal({5, 1}), scalar_like(x, 0));
  c.check({select(mask, x, c.normal({7})), select(c.given({}, {0}, Bool), scalar_like(x, kNan), x)});
}

void casts(Case& c) {
  const Value x = c.given({19}, {kNan, kInf, -kInf, 0, 0.9, -0.9, 2.5, -3.5, 255.9, 256, 3e9, -3e9, 65519,
                                 65520, 1.00390625, 1.01171875, 1.00048828125, 1.00146484375, 0.001});
  for (DType dtype : {BF16, F16, I32, U8, Bool}) c.check({cast(x, dtype), cast(cast(x, dtype), F32)});
  const Value whole = c.given({5}, {-7, 0, 200, 300, 16777217}, I32);
  c.check({cast(whole, F32), cast(whole, U8), cast(whole, Bool), cast(cast(x, Bool), I32),
           cast(cast(x, U8), I32)});
  c.tolerance = 0;
}

void image_normalization(Case& c) {
  const Value images = c.uniform({kBatch, 5, 7, 3}, 0, 256, U8);
  const Value mean = c.graph.constant(Tensor(F32, {3}, {123.7, 116.8, 103.9}));
  c.check({(cast(images, F32) - mean) / c.uniform({3}, 50, 60)});
}

void constants(Case& c) {
  const Value x = c.normal({kBatch, 5});
  c.check({c.graph.constant(Tensor(F32, {2, 2}, {kNan, -kInf, 0.1, -3})), c.graph.scalar(-7, I32),
           c.graph.constant(Tensor(Bool, {3}, {1, 0, 1})), c.graph.constant(Tensor(U8, {2}, {255, 3})),
           c.graph.scalar(0.3, BF16), c.graph.scalar(0.3, F16), c.graph.scalar(1, Bool), x * 2 + 1,
           count_along(x, {0, 1}, F32)});
}

void reductions(Case& c) {
  const Value x = c.normal({kBatch, 5, 2, 19});
  for (const std::vector<int>& axes : {std::vector<int>{}, {0}, {3}, {1, 2}, {0, 2}, {0, 1, 2}}) {
    c.check({reduce_sum(x, axes), reduce_max(x, axes)});
  }
  c.check({reduce_mean(x, {0, 3}, true), reduce_min(x, {1}), reduce_sum(c.normal({}))});
}

void reductions_of_special_values(Case& c) {
  const Value x = c.given({4, 3}, {1, kNan, 2, -kInf, -kInf, -kInf, kInf, 3, -kInf, -5, -4, -4});
  c.check({reduce_sum(x, {1}), reduce_max(x, {1}), reduce_max(x, {0}), reduce_max(x)});
  const Value tied = c.given({2, 3}, {2, 1, 2, 0, 0, 0});
  c.check_with_gradients(reduce_max(tied, {1}), {tied});
}

void shaping(Case& c) {
  for (DType dtype : {F32, I32, U8}) {
    const Value x = c.uniform({kBatch, 5, 2, 7}, 0, 200, dtype);
    const Value part = slice(x, {0, 1, 0, 2}, {kBatch, 3, 2, 4});
    c.check({reshape(x, {kBatch, 14, 5}), transpose(x, {0, 3, 1, 2}), transpose(x, {2, 0, 3, 1}), part,
             pad(x, {0, 2, 0, 1}, {0, 1, 3, 0}), concat({x, x}, 3),
             concat({part, pad(part, {0, 1, 0, 0}, {0, 0, 0, 0}), part}, 1),
             broadcast_to(c.uniform({5, 1}, 0, 200, dtype), {kBatch, 2, 5, 7})});
  }
  const Value flags = cast(c.uniform({2, 5}, 0, 2, I32), Bool);
  c.check({transpose(pad(concat({flags, flags}, 0), {1, 0}, {0, 2}), {1, 0})});
}

void one_hots(Case& c) {
  c.check({one_hot(c.given({kBatch, 2}, {0, 6, -1, 7, 3, 3}, I32), 7), one_hot(c.given({}, {1}, I32), 2)});
}

void top_ks(Case& c) {
  const Value tied =
      c.given({3, 5}, {1, 3, 3, 0, 3, kInf, kNan, -kInf, -kNan, 2, -0.0, 0, -0.0, -kInf, -kInf});
  for (const TopK& top :
       {top_k(c.normal({kBatch, 2, 19}), 5), top_k(tied, 1), top_k(tied, 2), top_k(tied, 5)}) {
    c.check({top.values, top.indices});
  }
}

void matrix_products(Case& c) {
  for (int form = 0; form < 4; ++form) {
    const Value a = c.normal(form / 2 == 1 ? Shape{19, 5} : Shape{5, 19});
    c.check({matmul(a, c.normal(form % 2 == 1 ? Shape{7, 19} : Shape{19, 7}), form / 2 == 1, form % 2 == 1)});
  }
  const Value x = c.normal({kBatch, 37});
  const Value weights = c.variable("dense/kernel", {37, 11});
  const Value bias = c.variable("dense/bias", {11});
  c.check_with_gradients(matmul(x, weights) + bias, {x, weights, bias});
}

void stacks_of_products(Case& c) {
  for (int form = 0; form < 4; ++form) {
    const Value a = c.normal(form / 2 == 1 ? Shape{kBatch, 2, 19, 53} : Shape{kBatch, 2, 53, 19});
    const Value b = c.normal(form % 2 == 1 ? Shape{kBatch, 2, 21, 19} : Shape{kBatch, 2, 19, 21});
    c.check_with_gradients(matmul(a, b, form / 2 == 1, form % 2 == 1), {a, b});
  }
  c.check({matmul(c.normal({2, 1, 1}), c.normal({2, 3, 1}), true, true)});
}

// Rows take the kernels that layers use, and a vector the generic one.
void activations(Case& c) {
  for (Value (*f)(Value) : {erf, gelu, gelu_tanh, silu, relu6, hard_swish, hard_sigmoid}) {
    for (const Value x : {c.uniform({kBatch, 7, 19}, -8, 8), c.uniform({37}, -4, 4)})
      c.check_with_gradients(f(x), {x});
  }
}

void activations_of_special_values(Case& c) {
  const Value x = c.given({2, 5}, {kNan, 0, 3, -3, 6, 2.5, -2, 200, -200, 1e30}, F32);
  for (Value (*f)(Value) : {erf, gelu, gelu_tanh, silu, relu6, hard_swish})
    c.check({f(x) / maximum(abs(x), scalar_like(x, 1))});
}

void layer_norms(Case& c) {
  for (const Shape& shape : {Shape{kBatch, 2, 7, 37}, {kBatch, 11, 64}, {5, 3}}) {
    const Value x = c.normal(shape);
    const Value gamma = c.normal({shape.back()});
    const Value beta = c.normal({shape.back()});
    c.check_with_gradients(x + layer_norm(x, gamma, beta, 1e-3), {x, gamma, beta});
  }
}

void layer_norm_far_from_zero(Case& c) {
  c.tolerance = 1e-3;
  c.check({layer_norm(c.uniform({kBatch, 50}, 999, 1001), c.normal({50}), c.normal({50}), 1e-6)});
}

void check_attention(Case& c, const Shape& shape, int heads) {
  const Value qkv = c.normal(shape);
  c.check_with_gradients(attention(qkv, heads), {qkv});
}

void attention_of_odd_heads(Case& c) { check_attention(c, {kBatch, 2, 5, 126}, 2); }
void attention_over_several_strips(Case& c) { check_attention(c, {kBatch, 1, 133, 96}, 2); }
void attention_of_one_token(Case& c) { check_attention(c, {kBatch, 1, 15}, 5); }

void attention_of_large_scores(Case& c) {
  c.tolerance = 2e-4;
  c.check({attention(c.normal({kBatch, 9, 12}) * 12, 1)});
}

void check_convolution(Case& c, const Shape& image, const Shape& kernel, const ConvOptions& options) {
  const Value x = c.normal({kBatch, image[0], image[1], kernel[2] * options.groups});
  const Value w = c.normal(kernel);
  c.check_with_gradients(conv2d(x, w, options), {x, w});
}

void conv_3x3(Case& c) { check_convolution(c, {9, 7}, {3, 3, 5, 11}, {1, {1, 1, 1, 1}}); }
void conv_3x3_wide(Case& c) { check_convolution(c, {6, 5}, {3, 3, 19, 37}, {1, {1, 1, 1, 1}}); }
void conv_3x3_strided(Case& c) { check_convolution(c, {8, 7}, {3, 3, 5, 11}, {2, {0, 1, 1, 1}}); }
void conv_1x1(Case& c) { check_convolution(c, {5, 7}, {1, 1, 19, 11}, {}); }
void conv_1x1_strided(Case& c) { check_convolution(c, {8, 5}, {1, 1, 7, 19}, {.stride = 2}); }
void conv_7x7_stem(Case& c) { check_convolution(c, {13, 10}, {7, 7, 3, 5}, {2, {3, 3, 3, 3}}); }
void conv_lopsided(Case& c) { check_convolution(c, {11, 9}, {2, 4, 1, 5}, {3, {0, 2, 3, 0}}); }
void conv_padded_beyond_kernel(Case& c) { check_convolution(c, {4, 5}, {2, 1, 7, 1}, {2, {3, 2, 1, 4}}); }
void conv_of_one_pixel(Case& c) { check_convolution(c, {1, 1}, {3, 3, 5, 7}, {1, {1, 1, 1, 1}}); }

void depthwise_3x3(Case& c) { check_convolution(c, {9, 23}, {3, 3, 1, 37}, {1, {1, 1, 1, 1}, 37}); }
void depthwise_3x3_strided(Case& c) { check_convolution(c, {8, 31}, {3, 3, 1, 19}, {2, {0, 1, 1, 1}, 19}); }
void depthwise_5x5(Case& c) { check_convolution(c, {6, 19}, {5, 5, 1, 16}, {1, {2, 2, 2, 2}, 16}); }
void depthwise_5x5_strided(Case& c) { check_convolution(c, {11, 30}, {5, 5, 1, 5}, {2, {2, 2, 1, 2}, 5}); }
void depthwise_7x7(Case& c) { check_convolution(c, {4, 22}, {7, 7, 1, 18}, {1, {3, 3, 3, 3}, 18}); }
void depthwise_lopsided(Case& c) { check_convolution(c, {11, 9}, {2, 4, 1, 5}, {3, {0, 2, 3, 0}, 5}); }
void depthwise_padded_beyond_kernel(Case& c) {
  check_convolution(c, {4, 5}, {2, 1, 1, 3}, {2, {3, 2, 1, 4}, 3});
}
void depthwise_with_two_filters_each(Case& c) {
  check_convolution(c, {5, 6}, {3, 3, 1, 38}, {1, {1, 1, 1, 1}, 19});
}
void grouped_3x3(Case& c) { check_convolution(c, {7, 6}, {3, 3, 4, 36}, {1, {1, 1, 1, 1}, 9}); }
void grouped_3x3_strided(Case& c) { check_convolution(c, {7, 6}, {3, 3, 24, 24}, {2, {1, 1, 0, 1}, 3}); }
void grouped_1x1(Case& c) { check_convolution(c, {5, 7}, {1, 1, 16, 96}, {.groups = 3}); }

void conv_with_bias_and_variable_kernel(Case& c) {
  const Value x = c.normal({kBatch, 6, 9, 5});
  const Value kernel = c.variable("conv/kernel", {3, 2, 5, 7});
  const Value bias = c.variable("conv/bias", {7});
  c.check_with_gradients(reshape(relu(conv2d(x, kernel) + bias), {kBatch, 224}), {x, kernel, bias});
}

void check_pools(Case& c, Value (*pool)(Value, const PoolOptions&), Value x) {
  for (const PoolOptions& options :
       {PoolOptions{}, {3, 2, {0, 1, 1, 1}}, {3, 1, {2, 0, 1, 2}}, {1, 2}, {2, 3}}) {
    c.check_with_gradients(pool(x, options), {x});
  }
}

void quantized_layers(Case& c) {
  const Value scale = c.uniform({5}, 0.01, 0.03);
  const Value zero_point = c.uniform({5}, 0, 255, U8);
  const Value levels = quantize(c.normal({kBatch, 6, 7, 5}), scale, zero_point);
  const WindowAttrs window = {
      .height = 3, .width = 2, .stride = 2, .padding = {1, 0, 2, 1}, .image_height = 6, .image_width = 7};
  const Value kernel = c.uniform({3, 2, 5, 19}, 0, 255, U8);
  c.check({levels, dequantize(levels, scale, zero_point),
           quantized_conv2d(levels, zero_point, kernel, c.normal({19}), window)});
}

void quantization_rounds_ties_to_even_and_saturates(Case& c) {
  const Value x = c.given({11, 1}, {-kInf, -1e9, -7, -0.25, 0.25, 0.75, 0.74, 125.75, 126.25, 1e9, kInf});
  c.check({quantize(x, c.given({1}, {0.5}), c.given({1}, {3}, U8))});
}

void max_pools(Case& c) { check_pools(c, max_pool, c.normal({kBatch, 8, 7, 19})); }
void avg_pools(Case& c) { check_pools(c, avg_pool, c.normal({kBatch, 8, 7, 19})); }
// All below zero, so that padding would win if it counted.
void max_pool_ties(Case& c) { check_pools(c, max_pool, floor(c.uniform({kBatch, 6, 5, 2}, -3, 0))); }

void pools_of_special_values(Case& c) {
  const Value x = c.given({1, 2, 6, 1}, {1, kNan, -kInf, -kInf, kInf, 2, 3, 4, -kInf, -kInf, 5, 6});
  c.check({max_pool(x), avg_pool(x)});
}

void check_training_norm(Case& c, Value x) {
  const Value gamma = c.normal({x.shape().back()});
  const Value beta = c.normal({x.shape().back()});
  const Normalized normalized = batch_norm_training(x, gamma, beta, 1e-3);
  c.check({normalized.mean, normalized.variance});
  c.check_with_gradients(normalized.output, {x, gamma, beta});
}

void norm_training(Case& c) { check_training_norm(c, c.normal({kBatch, 5, 7, 19})); }
void norm_training_of_rows(Case& c) { check_training_norm(c, c.normal({11, 5})); }

// In float32, the mean of squares less the squared mean would lose most of this variance.
void norm_training_far_from_zero(Case& c) {
  check_training_norm(c, c.uniform({kBatch, 5, 7, 2}, 299, 301));
  c.tolerance = 1e-3;
}

void norm_inference(Case& c) {
  const std::vector<Value> in = {c.normal({kBatch, 5, 7, 19}), c.normal({19}), c.normal({19}), c.normal({19}),
                                 c.uniform({19}, 0.1, 2)};
  c.check_with_gradients(batch_norm_inference(in[0], in[1], in[2], in[3], in[4], 1e-3), in);
}

void check_residual_block(Case& c, DType dtype, Value (*activate)(Value)) {
  const Value x = c.normal({kBatch, 6, 5, 7});
  const Value kernel = c.normal({3, 3, 7, 7});
  const Value gamma = c.normal({7});
  const Value beta = c.normal({7});
  const Value convolved = conv2d(cast(x, dtype), cast(kernel, dtype), {1, {1, 1, 1, 1}});
  const Value y = activate(batch_norm_training(convolved, gamma, beta, 1e-5).output + cast(x, dtype));
  c.check_with_gradients(reduce_mean(cast(avg_pool(y), F32), {1, 2}), {x, kernel, gamma, beta});
}

void residual_block(Case& c) { check_residual_block(c, F32, relu); }

// Back ends may skip the rounding between half-precision operators, so these keep clear of kinks.
void residual_block_bf16(Case& c) {
  check_residual_block(c, BF16, tanh);
  c.tolerance = 0x1p-4;
}

void residual_block_f16(Case& c) {
  check_residual_block(c, F16, tanh);
  c.tolerance = 0x1p-7;
}

Value small_integers(Case& c, const Shape& shape, DType dtype) {
  return cast(c.uniform(shape, -2.99, 2.99, I32), dtype);
}

// The blocks above need wide bounds, which a wrong term could hide in. On small integers half precision is
// exact, so here each layer and its gradients must be as right as in float32.
void check_exact_layers(Case& c, DType dtype) {
  const auto check = [&](Value y, const std::vector<Value>& wrt) {
    c.check({y});
    c.check(gradients(reduce_sum(y * small_integers(c, y.shape(), dtype)), wrt));
  };
  const Value x = small_integers(c, {kBatch, 9, 7, 11}, dtype);
  for (const auto& [size, stride] : {std::pair(3, 1), {3, 2}, {1, 1}, {1, 2}}) {
    const Value kernel = small_integers(c, {size, size, 11, 19}, dtype);
    check(conv2d(x, kernel, {stride, same_padding(x, size, stride)}), {x, kernel});
  }
  const Value rows = small_integers(c, {kBatch, 37}, dtype);
  const Value weights = small_integers(c, {37, 11}, dtype);
  check(matmul(rows, weights), {rows, weights});
  check(max_pool(x, {3, 2, {0, 1, 1, 1}}), {x});
  check(avg_pool(x), {x});
  check(relu(x + small_integers(c, x.shape(), dtype)), {x});
}

void exact_layers_bf16(Case& c) { check_exact_layers(c, BF16); }
void exact_layers_f16(Case& c) { check_exact_layers(c, F16); }

// Batch norm of bf16 images: its results in bf16, and those in float32.
std::pair<std::vector<Value>, std::vector<Value>> bf16_norm_results(Case& c) {
  const Value x = c.normal({kBatch, 5, 7, 19}, BF16);
  const Value gamma = c.normal({19});
  const Value beta = c.normal({19});
  const auto [y, mean, variance] = batch_norm_training(x, gamma, beta, 1e-3);
  const std::vector<Value> slopes = gradients(reduce_sum(y * c.normal(y.shape(), BF16)), {x, gamma, beta});
  const Value inferred = batch_norm_inference(x, gamma, beta, c.normal({19}), c.uniform({19}, 0.1, 2), 1e-3);
  return {{y, slopes[0], inferred}, {mean, variance, slopes[1], slopes[2]}};
}

void norm_bf16_rounds_once(Case& c) {
  c.check(bf16_norm_results(c).first);
  c.tolerance = 0x1p-7;  // one unit in the last place
}

void norm_bf16_sums_in_float32(Case& c) { c.check(bf16_norm_results(c).second); }

// Summed in bf16 itself, each of these would stall at 256.
void half_precision_sums(Case& c) {
  const Value x = c.uniform({2, 1001}, 0.5, 1, BF16);
  c.check({reduce_sum(x, {1}), matmul(x, x, false, true), relu(x), max_pool(reshape(x, {2, 7, 11, 13}))});
  c.tolerance = 0x1p-8;
}

void cross_entropies(Case& c) {
  const Value logits = c.normal({kBatch, 11}) * 4;
  c.check({softmax(logits)});
  c.check_with_gradients(softmax_cross_entropy(logits, c.uniform({kBatch, 11}, 0, 0.3)), {logits});
  const Value extreme = c.given({2, 3}, {1000, 999, -1000, -500, -500, -500});
  c.check_with_gradients(softmax_cross_entropy(extreme, one_hot(c.given({2}, {2, 0}, I32), 3)), {extreme});
}

void random_numbers(Case& c) {
  const Value key = c.given({2}, {-123456789, 2000000011}, I32);
  const Value rows = c.given({kBatch}, {0, 70001, -1}, I32);
  c.check({c.graph.add(Op::RandomUniform, {key, rows}, RandomAttrs{0xDEADBEEF, {5, 2, 7}}),
           c.graph.add(Op::RandomUniform, {key, rows}, RandomAttrs{1, {}})});
  c.tolerance = 0;
}

void all_reduces(Case& c) {
  c.check({all_reduce(reduce_sum(c.normal({kBatch, 5}), {0})), all_reduce(c.normal({}))});
}

void simultaneous_updates(Case& c) {
  const Value a = c.variable("swap/a", {5, 7});
  const Value b = c.variable("swap/b", {5, 7});
  const Value next = a * 0.5 + b * c.variable("swap/only_read", {7});
  c.graph.set_update(a, b);
  c.graph.set_update(b, a);
  c.graph.set_update(c.variable("swap/first_copy", {5, 7}), next);
  c.graph.set_update(c.variable("swap/second_copy", {5, 7}), next);
  const Value square = c.variable("swap/square", {7, 7});
  c.graph.set_update(square, transpose(square, {1, 0}));
  c.check({a, next, b + 1});
}

void updates_from_leaves(Case& c) {
  const Value same = c.variable("leaves/same", {3});
  const Value count = c.variable("leaves/count", {}, I32);
  c.graph.set_update(same, same);
  c.graph.set_update(count, count + 1);
  c.graph.set_update(c.variable("leaves/fed", {5}), c.normal({5}));
  c.graph.set_update(c.variable("leaves/cleared", {2, 7}), broadcast_to(c.graph.scalar(0), {2, 7}));
  c.graph.set_update(c.variable("leaves/constant", {}), c.graph.scalar(4));
}

void kernel_update(Case& c) {
  const Value x = c.normal({kBatch, 6, 4, 5});
  const Value kernel = c.variable("descent/kernel", {3, 3, 5, 7});
  const Value velocity = c.variable("descent/velocity", {3, 3, 5, 7});
  const Value y = conv2d(x, kernel, {1, {1, 1, 1, 1}});
  const std::vector<Value> slopes = gradients(reduce_mean(y * y), {kernel, x});
  const Value next = velocity * 0.9 + slopes[0];
  c.graph.set_update(velocity, next);
  c.graph.set_update(kernel, kernel - next * c.given({}, {0.1}));
  c.check({slopes[1], sqrt(reduce_sum(kernel * kernel))});
}

void outputs_that_are_inputs_or_repeated(Case& c) {
  const Value x = c.normal({kBatch, 5, 2, 7});
  const Value y = exp(x);
  c.normal({2});  // given, but never used
  c.check({x, x, y, y, reshape(y, {kBatch, 70}), stop_gradient(x), c.uniform({kBatch}, 0, 9, I32)});
}

}  // namespace

const std::vector<NamedCase>& operator_cases() {
#define CASE(build) \
  NamedCase { #build, build }
  static const std::vector<NamedCase> cases = {CASE(unary),
                                               CASE(unary_special_values),
                                               CASE(binary_broadcasts),
                                               CASE(binary_special_values),
                                               CASE(integers),
                                               CASE(bytes_and_booleans),
                                               CASE(selections),
                                               CASE(casts),
                                               CASE(image_normalization),
                                               CASE(constants),
                                               CASE(reductions),
                                               CASE(reductions_of_special_values),
                                               CASE(shaping),
                                               CASE(one_hots),
                                               CASE(top_ks),
                                               CASE(matrix_products),
                                               CASE(stacks_of_products),
                                               CASE(activations),
                                               CASE(activations_of_special_values),
                                               CASE(layer_norms),
                                               CASE(layer_norm_far_from_zero),
                                               CASE(attention_of_odd_heads),
                                               CASE(attention_over_several_strips),
                                               CASE(attention_of_one_token),
                                               CASE(attention_of_large_scores),
                                               CASE(conv_3x3),
                                               CASE(conv_3x3_wide),
                                               CASE(conv_3x3_strided),
                                               CASE(conv_1x1),
                                               CASE(conv_1x1_strided),
                                               CASE(conv_7x7_stem),
                                               CASE(conv_lopsided),
                                               CASE(conv_padded_beyond_kernel),
                                               CASE(conv_of_one_pixel),
                                               CASE(depthwise_3x3),
                                               CASE(depthwise_3x3_strided),
                                               CASE(depthwise_5x5),
                                               CASE(depthwise_5x5_strided),
                                               CASE(depthwise_7x7),
                                               CASE(depthwise_lopsided),
                                               CASE(depthwise_padded_beyond_kernel),
                                               CASE(depthwise_with_two_filters_each),
                                               CASE(grouped_3x3),
                                               CASE(grouped_3x3_strided),
                                               CASE(grouped_1x1),
                                               CASE(conv_with_bias_and_variable_kernel),
                                               CASE(quantized_layers),
                                               CASE(quantization_rounds_ties_to_even_and_saturates),
                                               CASE(max_pools),
                                               CASE(avg_pools),
                                               CASE(max_pool_ties),
                                               CASE(pools_of_special_values),
                                               CASE(norm_training),
                                               CASE(norm_training_of_rows),
                                               CASE(norm_training_far_from_zero),
                                               CASE(norm_inference),
                                               CASE(residual_block),
                                               CASE(residual_block_bf16),
                                               CASE(residual_block_f16),
                                               CASE(exact_layers_bf16),
                                               CASE(exact_layers_f16),
                                               CASE(norm_bf16_rounds_once),
                                               CASE(norm_bf16_sums_in_float32),
                                               CASE(half_precision_sums),
                                               CASE(cross_entropies),
                                               CASE(random_numbers),
                                               CASE(all_reduces),
                                               CASE(simultaneous_updates),
                                               CASE(updates_from_leaves),
                                               CASE(kernel_update),
                                               CASE(outputs_that_are_inputs_or_repeated)};
#undef CASE
  return cases;
}

}  // namespace resnet
