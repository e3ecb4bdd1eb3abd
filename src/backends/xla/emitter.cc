#include "backends/xla/emitter.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/dtype.h"
#include "core/error.h"

namespace resnet::xla {
namespace {

std::string_view element_text(DType dtype) {
  switch (dtype) {
    case DType::F32: return "f32";
    case DType::F64: return "f64";
    case DType::BF16: return "bf16";
    case DType::F16: return "f16";
    case DType::I32: return "i32";
    case DType::I64: return "i64";
    case DType::U8: return "ui8";
    case DType::Bool: break;
  }
  return "i1";
}

template <class Item, class Format>
std::string listed(const std::vector<Item>& items, const Format& format) {
  std::string text;
  for (size_t i = 0; i < items.size(); ++i) text += (i == 0 ? "" : ", ") + format(items[i]);
  return text;
}

std::string value_names(const Ssas& values) {
  return listed(values, [](const Ssa& value) { return fmt::format("%{}", value.number); });
}

std::string value_types(const Ssas& values) {
  return listed(values, [](const Ssa& value) { return type_text(value.type); });
}

Shape common_shape(const Ssas& operands) {
  Shape shape;
  for (const Ssa& operand : operands) {
    const Shape& own = operand.shape();
    if (own.size() > shape.size()) shape.insert(shape.begin(), own.size() - shape.size(), 1);
    std::transform(own.rbegin(), own.rend(), shape.rbegin(), shape.rbegin(),
                   [](int64_t a, int64_t b) { return std::max(a, b); });
  }
  return shape;
}

Ssa broadcasting(std::string_view name, Ssas operands, DType result, std::string attributes = {}) {
  const Shape shape = common_shape(operands);
  for (Ssa& operand : operands) operand = expand(operand, shape);
  return operands[0].emitter->emit({name, operands, {{result, shape}}, std::move(attributes)})[0];
}

}  // namespace

std::string joined(const std::vector<std::string>& parts) {
  return listed(parts, [](const std::string& part) { return part; });
}

std::string type_text(const Type& type) {
  std::string sizes;
  for (int64_t size : type.shape) sizes += fmt::format("{}x", size);
  return fmt::format("tensor<{}{}>", sizes, element_text(type.dtype));
}

std::string declaration(const Ssa& value) {
  return fmt::format("%{}: {}", value.number, type_text(value.type));
}

std::string terminator(std::string_view name, const Ssas& values) {
  return fmt::format("  \"{}\"({}) : ({}) -> ()\n", name, value_names(values), value_types(values));
}

std::string array_text(const Shape& numbers) {
  return fmt::format("array<i64{}{}>", numbers.empty() ? "" : ": ",
                     listed(numbers, [](int64_t number) { return std::to_string(number); }));
}

std::string location_text(std::string_view name) {
  std::string plain(name);
  std::ranges::replace_if(plain, [](char c) { return c < ' ' || c > '~' || c == '"' || c == '\\'; }, '?');
  return fmt::format("loc(\"{}\")", plain);
}

void Emitter::set_location(std::string_view name) { location_ = " " + location_text(name); }

Ssas Emitter::emit(const Operation& operation) {
  Ssas results;
  for (const Type& type : operation.results) results.push_back(parameter(type));
  text_ += fmt::format("  {} = \"stablehlo.{}\"({})", value_names(results), operation.name,
                       value_names(operation.operands));
  if (!operation.regions.empty()) text_ += " (" + joined(operation.regions) + ")";
  if (!operation.attributes.empty()) text_ += " {" + operation.attributes + "}";
  text_ +=
      fmt::format(" : ({}) -> ({}){}\n", value_types(operation.operands), value_types(results), location_);
  return results;
}

Ssa Emitter::constant(const Tensor& tensor) {
  // Hexadecimal is exact, but MLIR has changed how it packs bits, so Bool travels as bytes.
  const bool boolean = tensor.dtype() == DType::Bool;
  const Type type = {boolean ? DType::U8 : tensor.dtype(), tensor.shape()};
  std::string hex;
  for (std::byte byte : tensor.bytes()) hex += fmt::format("{:02X}", static_cast<int>(byte));
  const std::string value = fmt::format("value = dense<\"0x{}\"> : {}", hex, type_text(type));
  return convert(emit({"constant", {}, {type}, value})[0], tensor.dtype());
}

Ssa Emitter::iota(const Shape& shape, int64_t axis) {
  return emit({"iota", {}, {{DType::I32, shape}}, fmt::format("iota_dimension = {} : i64", axis)})[0];
}

std::string Emitter::region(const std::vector<DType>& parameters, FunctionRef<Ssas(const Ssas&)> body) {
  Ssas values;
  for (DType dtype : parameters) values.push_back(parameter({dtype, {}}));
  std::string outer = std::exchange(text_, fmt::format("{{\n  ^bb0({}):\n", listed(values, declaration)));
  const Ssas results = body(values);
  return std::exchange(text_, std::move(outer)) + terminator("stablehlo.return", results) + "  }";
}

Ssa apply(std::string_view name, const Ssas& operands, const Shape& shape, std::string attributes) {
  return operands[0].emitter->emit(
      {name, operands, {{operands[0].dtype(), shape}}, std::move(attributes)})[0];
}

Ssa elementwise(std::string_view name, const Ssas& operands) {
  return broadcasting(name, operands, operands[0].dtype());
}

Ssa compare(const Ssa& a, std::string_view direction, const Ssa& b) {
  return broadcasting("compare", {a, b}, DType::Bool,
                      fmt::format("comparison_direction = #stablehlo<comparison_direction {}>", direction));
}

Ssa choose(const Ssa& condition, const Ssa& if_true, const Ssa& if_false) {
  return broadcasting("select", {condition, if_true, if_false}, if_true.dtype());
}

Ssa expand(const Ssa& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  Shape axes(x.shape().size());
  std::iota(axes.begin(), axes.end(), std::ssize(shape) - std::ssize(axes));
  return apply("broadcast_in_dim", {x}, shape, "broadcast_dimensions = " + array_text(axes));
}

Ssa convert(const Ssa& x, DType dtype) {
  return x.dtype() == dtype ? x : broadcasting("convert", {x}, dtype);
}

Ssa widen(const Ssa& x) { return is_half(x.dtype()) ? convert(x, DType::F32) : x; }

Ssa reshaped(const Ssa& x, const Shape& shape) {
  return x.shape() == shape ? x : apply("reshape", {x}, shape);
}

Ssa permuted(const Ssa& x, const Shape& axes) {
  Shape shape;
  for (int64_t axis : axes) shape.push_back(x.shape()[axis]);
  return apply("transpose", {x}, shape, "permutation = " + array_text(axes));
}

Ssa sliced(const Ssa& x, const Shape& begin, const Shape& size) {
  if (x.shape() == size) return x;
  Shape end = begin;
  for (size_t i = 0; i < end.size(); ++i) end[i] += size[i];
  return apply("slice", {x}, size,
               fmt::format("start_indices = {}, limit_indices = {}, strides = {}", array_text(begin),
                           array_text(end), array_text(Shape(size.size(), 1))));
}

Ssa padded(const Ssa& x, double fill, const Shape& before, const Shape& after, const Shape& between) {
  Shape shape = x.shape();
  for (size_t i = 0; i < shape.size(); ++i) shape[i] += before[i] + after[i] + (shape[i] - 1) * between[i];
  return apply("pad", {x, number_like(x, fill)}, shape,
               fmt::format("edge_padding_low = {}, edge_padding_high = {}, interior_padding = {}",
                           array_text(before), array_text(after), array_text(between)));
}

std::string Monoid::region(const Ssa& like) const {
  return like.emitter->region({like.dtype(), like.dtype()},
                              [&](const Ssas& pair) { return Ssas{elementwise(name, pair)}; });
}

Ssa fold(const Ssa& x, const Monoid& monoid, const Shape& axes) {
  if (axes.empty()) return x;
  Type result = x.type;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis)
    result.shape.erase(result.shape.begin() + *axis);
  return x.emitter->emit({"reduce",
                          {x, number_like(x, monoid.identity)},
                          {result},
                          "dimensions = " + array_text(axes),
                          {monoid.region(x)}})[0];
}

}  // namespace resnet::xla
