#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/function_ref.h"
#include "graph/node.h"

/// Writing StableHLO. It uses MLIR's generic syntax and long-established operators alone, which every
/// plugin's parser takes.
namespace resnet::xla {

class Emitter;

/// A value of the function being written.
struct Ssa {
  Emitter* emitter = nullptr;
  int number = 0;
  Type type;

  DType dtype() const { return type.dtype; }
  const Shape& shape() const { return type.shape; }
};
using Ssas = std::vector<Ssa>;

struct Operation {
  std::string_view name;  ///< without "stablehlo."
  Ssas operands;
  std::vector<Type> results;
  std::string attributes;
  std::vector<std::string> regions;
};

class Emitter {
 public:
  /// A value that a function or region receives.
  Ssa parameter(const Type& type) { return {this, values_++, type}; }
  Ssas emit(const Operation& operation);
  Ssa constant(const Tensor& tensor);
  Ssa scalar(double value, DType dtype) { return constant(Tensor(dtype, {}, {value})); }
  Ssa iota(const Shape& shape, int64_t axis);

  /// The text of a region that takes scalars of these types.
  std::string region(const std::vector<DType>& parameters, FunctionRef<Ssas(const Ssas&)> body);

  /// Names later operations in the compiler's messages and profiles.
  void set_location(std::string_view name);
  const std::string& text() const { return text_; }

 private:
  std::string text_, location_;
  int values_ = 0;
};

/// Such as "tensor<2x3xf32>".
std::string type_text(const Type& type);
/// Such as "%4: tensor<f32>".
std::string declaration(const Ssa& value);
/// The statement that ends a function or a region.
std::string terminator(std::string_view name, const Ssas& values);
/// Such as "array<i64: 1, 2>".
std::string array_text(const Shape& numbers);
/// `loc("name")`, with a question mark for each byte that is not plain ASCII.
std::string location_text(std::string_view name);
std::string joined(const std::vector<std::string>& parts);

/// An operator of one result, whose element type is that of `operands[0]`.
Ssa apply(std::string_view name, const Ssas& operands, const Shape& shape, std::string attributes = {});
/// These broadcast as NumPy does.
Ssa elementwise(std::string_view name, const Ssas& operands);
Ssa compare(const Ssa& a, std::string_view direction, const Ssa& b);
Ssa choose(const Ssa& condition, const Ssa& if_true, const Ssa& if_false);
Ssa expand(const Ssa& x, const Shape& shape);

inline Ssa number_like(const Ssa& like, double value) { return like.emitter->scalar(value, like.dtype()); }
inline Ssa operator+(const Ssa& a, const Ssa& b) { return elementwise("add", {a, b}); }
inline Ssa operator-(const Ssa& a, const Ssa& b) { return elementwise("subtract", {a, b}); }
inline Ssa operator*(const Ssa& a, const Ssa& b) { return elementwise("multiply", {a, b}); }
inline Ssa operator/(const Ssa& a, const Ssa& b) { return elementwise("divide", {a, b}); }
inline Ssa operator*(const Ssa& a, double b) { return a * number_like(a, b); }

Ssa convert(const Ssa& x, DType dtype);
/// Float32 if `x` is of half precision, else `x`.
Ssa widen(const Ssa& x);
Ssa reshaped(const Ssa& x, const Shape& shape);
Ssa permuted(const Ssa& x, const Shape& axes);
Ssa sliced(const Ssa& x, const Shape& begin, const Shape& size);
/// Negative edges cut. `between` goes between neighbours.
Ssa padded(const Ssa& x, double fill, const Shape& before, const Shape& after, const Shape& between);

/// A way to combine two numbers, and its identity.
struct Monoid {
  std::string_view name;
  double identity;

  std::string region(const Ssa& like) const;
};
inline constexpr Monoid kSum = {"add", 0};
inline constexpr Monoid kMaximum = {"maximum", -__builtin_inf()};

/// Drops `axes`, which ascend.
Ssa fold(const Ssa& x, const Monoid& monoid, const Shape& axes);

}  // namespace resnet::xla
