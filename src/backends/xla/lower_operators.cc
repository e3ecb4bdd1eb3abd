// The small operators: arithmetic, casts, sorting and random numbers.
#include "backends/xla/lowering.h"
#include "core/dtype.h"
#include "core/error.h"
#include "core/shape.h"

namespace resnet::xla {
namespace {

std::string_view counterpart(Op op) {
  switch (op) {
    case Op::Neg: return "negate";
    case Op::Abs: return "abs";
    case Op::Sign: return "sign";
    case Op::Floor: return "floor";
    case Op::Exp: return "exponential";
    case Op::Log: return "log";
    case Op::Sqrt: return "sqrt";
    case Op::Rsqrt: return "rsqrt";
    case Op::Tanh: return "tanh";
    case Op::Sigmoid: return "logistic";
    case Op::Add: return "add";
    case Op::Sub: return "subtract";
    case Op::Mul: return "multiply";
    case Op::Div: return "divide";
    case Op::Max: return "maximum";
    case Op::Min: return "minimum";
    case Op::Pow: return "power";
    default: fail("{} has no counterpart in StableHLO", name_of(op));
  }
}

Shape as_shape(const std::vector<int>& axes) { return {axes.begin(), axes.end()}; }

Ssa is_nan(const Ssa& x) { return compare(x, "NE", x); }

// StableHLO leaves conversions that are out of range to the device, so integers saturate here.
Ssa lower_cast(const Ssa& x, DType dtype) {
  if (dtype == DType::Bool) return compare(x, "NE", number_like(x, 0));
  if (is_float(dtype) || x.dtype() == DType::Bool || x.dtype() == DType::U8) return convert(x, dtype);
  const Ssa wide = widen(x);
  const auto limit = [&](double value) { return x.emitter->scalar(value, dtype); };
  const double low = dtype == DType::U8 ? 0 : INT32_MIN;
  const double high = dtype == DType::U8 ? UINT8_MAX : INT32_MAX;
  const Ssa above_low = choose(compare(wide, "LE", number_like(wide, low)), limit(low), convert(wide, dtype));
  return choose(is_nan(wide), limit(0),
                choose(compare(wide, "GE", number_like(wide, high)), limit(high), above_low));
}

Ssa lower_one_hot(const Ssa& indices, const Shape& shape) {
  Shape column = shape;
  column.back() = 1;
  const Ssa places = indices.emitter->iota(shape, std::ssize(shape) - 1);
  return convert(compare(reshaped(indices, column), "EQ", places), DType::F32);
}

Ssa outranks(const Ssa& a, const Ssa& b) {
  return elementwise("or", {compare(a, "GT", b), elementwise("and", {is_nan(a), compare(b, "EQ", b)})});
}

// A total order, so that neither a sort's stability nor a reduction's order matters.
Ssa comes_first(const Ssa& a, const Ssa& a_index, const Ssa& b, const Ssa& b_index) {
  const Ssa wins_tie =
      elementwise("and", {elementwise("not", {outranks(b, a)}), compare(a_index, "LT", b_index)});
  return elementwise("or", {outranks(a, b), wins_tie});
}

// Every training step takes the top one for its accuracy, and a reduction costs far less than a sort.
Ssas top_one(const Ssa& x, const Ssa& places, const Shape& shape) {
  const std::string pick =
      x.emitter->region({x.dtype(), DType::I32, x.dtype(), DType::I32}, [](const Ssas& p) {
        const Ssa first = comes_first(p[0], p[1], p[2], p[3]);
        return Ssas{choose(first, p[0], p[2]), choose(first, p[1], p[3])};
      });
  const Shape rows(shape.begin(), shape.end() - 1);
  const Ssas best =
      x.emitter->emit({"reduce",
                       {x, places, number_like(x, kMaximum.identity), number_like(places, INT32_MAX)},
                       {{x.dtype(), rows}, {DType::I32, rows}},
                       "dimensions = " + array_text({std::ssize(rows)}),
                       {pick}});
  return {reshaped(best[0], shape), reshaped(best[1], shape)};
}

Ssas lower_top_k(const Ssa& x, const Shape& shape) {
  const int64_t axis = std::ssize(shape) - 1;
  const Ssa places = x.emitter->iota(x.shape(), axis);
  if (shape.back() == 1) return top_one(x, places, shape);
  const std::string order =
      x.emitter->region({x.dtype(), x.dtype(), DType::I32, DType::I32},
                        [](const Ssas& p) { return Ssas{comes_first(p[0], p[2], p[1], p[3])}; });
  const Ssas sorted = x.emitter->emit(
      {"sort", {x, places}, {x.type, places.type}, fmt::format("dimension = {} : i64", axis), {order}});
  const Shape origin(shape.size(), 0);
  return {sliced(sorted[0], origin, shape), sliced(sorted[1], origin, shape)};
}

Ssa shift_right(const Ssa& word, int bits) {
  return elementwise("shift_right_logical", {word, number_like(word, bits)});
}

Ssa exclusive_or(const Ssa& word, uint32_t bits) {
  return elementwise("xor", {word, number_like(word, static_cast<int32_t>(bits))});
}

// The first word of `threefry` in core/random.h. XLA's I32 wraps around as uint32 does.
Ssa threefry_word(const Ssa& key0, const Ssa& key1, const Ssa& counter0, const Ssa& counter1) {
  constexpr int kRotations[8] = {13, 15, 26, 6, 17, 29, 16, 24};
  const Ssas keys = {key0, key1, exclusive_or(elementwise("xor", {key0, key1}), 0x1BD11BDAU)};
  Ssa a = counter0 + key0;
  Ssa b = counter1 + key1;
  for (int group = 0; group < 5; ++group) {
    for (int round = 0; round < 4; ++round) {
      const int bits = kRotations[group % 2 * 4 + round];
      const Ssa rotated = elementwise(
          "or", {elementwise("shift_left", {b, number_like(b, bits)}), shift_right(b, 32 - bits)});
      a = a + b;
      b = elementwise("xor", {rotated, a});
    }
    a = a + keys[(group + 1) % 3];
    b = b + (keys[(group + 2) % 3] + number_like(b, group + 1));
  }
  return a;
}

Ssa lower_random(const RandomAttrs& attrs, const Ssa& key, const Ssa& rows, const Shape& shape) {
  const Ssa word = threefry_word(exclusive_or(sliced(key, {0}, {1}), attrs.stream), sliced(key, {1}, {1}),
                                 reshaped(rows, {shape[0], 1}),
                                 key.emitter->iota({shape[0], element_count(attrs.shape)}, 1));
  return reshaped(convert(shift_right(word, 8), DType::F32) * 0x1p-24, shape);
}

Ssa lower_all_reduce(const Ssa& x, int replicas) {
  if (replicas == 1) return x;
  std::vector<std::string> members(replicas);
  for (int i = 0; i < replicas; ++i) members[i] = std::to_string(i);
  const Ssa wide = widen(x);
  const std::string group =
      fmt::format("replica_groups = dense<[[{}]]> : tensor<1x{}xi64>", joined(members), replicas);
  return convert(x.emitter->emit({"all_reduce", {wide}, {wide.type}, group, {kSum.region(wide)}})[0],
                 x.dtype());
}

Ssa lower_single_result(const Node& node, const Ssas& in, const Type& result) {
  const Ssa& x = in[0];
  const Shape zeros(result.shape.size(), 0);
  switch (node.op) {
    case Op::Relu: return elementwise("maximum", {x, number_like(x, 0)});
    case Op::ReluGrad: return choose(compare(in[1], "GT", number_like(x, 0)), x, number_like(x, 0));
    case Op::IsFinite: return x.emitter->emit({"is_finite", in, {result}})[0];
    case Op::StopGradient: return x;
    case Op::Equal: return compare(x, "EQ", in[1]);
    case Op::Less: return compare(x, "LT", in[1]);
    case Op::LessEqual: return compare(x, "LE", in[1]);
    case Op::Select: return choose(x, in[1], in[2]);
    case Op::Cast: return lower_cast(x, result.dtype);
    case Op::ReduceSum: return convert(fold(widen(x), kSum, as_shape(node.as<AxesAttrs>().axes)), x.dtype());
    case Op::ReduceMax: return fold(x, kMaximum, as_shape(node.as<AxesAttrs>().axes));
    case Op::Reshape: return reshaped(x, result.shape);
    case Op::Broadcast: return expand(x, result.shape);
    case Op::Transpose: return permuted(x, as_shape(node.as<AxesAttrs>().axes));
    case Op::Slice: return sliced(x, node.as<SliceAttrs>().begin, result.shape);
    case Op::Pad: return padded(x, 0, node.as<PadAttrs>().before, node.as<PadAttrs>().after, zeros);
    case Op::Concat:
      return apply("concatenate", in, result.shape,
                   fmt::format("dimension = {} : i64", node.as<CountAttrs>().count));
    case Op::OneHot: return lower_one_hot(x, result.shape);
    case Op::MatMul: return lower_matmul(node.as<MatMulAttrs>(), in, result);
    case Op::RandomUniform: return lower_random(node.as<RandomAttrs>(), x, in[1], result.shape);
    default: return elementwise(counterpart(node.op), in);
  }
}

}  // namespace

Ssas lower_operator(const Node& node, const Ssas& in, const Type& result, const ModuleOptions& options) {
  if (std::holds_alternative<WindowAttrs>(node.attrs)) return {lower_window(node, in, result, options)};
  if (std::holds_alternative<NormAttrs>(node.attrs)) return lower_norm(node, in);
  if (node.op == Op::TopK) return lower_top_k(in[0], result.shape);
  if (node.op == Op::AllReduce) return {lower_all_reduce(in[0], options.replicas)};
  return {lower_single_result(node, in, result)};
}

}  // namespace resnet::xla
