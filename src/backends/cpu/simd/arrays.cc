#include "backends/cpu/simd/arrays.h"

#include <cmath>

#include "core/error.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/arrays.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace resnet::cpu::HWY_NAMESPACE {

HWY_INLINE Vec one_if(hn::Mask<Tag> holds) { return hn::IfThenElseZero(holds, splat(1)); }
HWY_INLINE Vec larger(Vec a, Vec b) { return hn::IfThenElse(hn::Or(hn::Gt(a, b), hn::IsNaN(a)), a, b); }
HWY_INLINE Vec smaller(Vec a, Vec b) { return hn::IfThenElse(hn::Or(hn::Lt(a, b), hn::IsNaN(a)), a, b); }

void apply_elementwise(Op op, const float* a, const float* b, const float* c, float* to, int64_t count) {
  const auto vectors = [=](const auto& formula) HWY_ATTR {
    for (int64_t i = 0; i < count; i += kLanes) store(formula(load(a + i), i), to + i);
  };
  // The C library, for its exact handling of the whole range.
  const auto scalars = [=](const auto& formula) HWY_ATTR {
    for (int64_t i = 0; i < count; ++i) to[i] = formula(a[i], i);
  };
#define RESNET_FORMULA(expression) [=](auto x, [[maybe_unused]] int64_t i) HWY_ATTR { return expression; }
  if (const std::optional<Activation> activation = activation_of(op)) {
    return with_activation(
        *activation, [&]<class Kind>(Kind) HWY_ATTR { vectors(RESNET_FORMULA(activated<Kind::value>(x))); });
  }
  if (const std::optional<Activation> activation = activation_of_gradient(op)) {
    return with_activation(*activation, [&]<class Kind>(Kind) HWY_ATTR {
      vectors(RESNET_FORMULA(hn::Mul(x, slope_at<Kind::value>(load(b + i)))));
    });
  }
  switch (op) {
    case Op::Neg: return vectors(RESNET_FORMULA(hn::Neg(x)));
    case Op::Abs: return vectors(RESNET_FORMULA(hn::Abs(x)));
    case Op::Sqrt: return vectors(RESNET_FORMULA(hn::Sqrt(x)));
    case Op::Rsqrt: return vectors(RESNET_FORMULA(hn::Div(splat(1), hn::Sqrt(x))));
    case Op::IsFinite: return vectors(RESNET_FORMULA(one_if(hn::IsFinite(x))));
    case Op::Add: return vectors(RESNET_FORMULA(hn::Add(x, load(b + i))));
    case Op::Sub: return vectors(RESNET_FORMULA(hn::Sub(x, load(b + i))));
    case Op::Mul: return vectors(RESNET_FORMULA(hn::Mul(x, load(b + i))));
    case Op::Div: return vectors(RESNET_FORMULA(hn::Div(x, load(b + i))));
    case Op::Max: return vectors(RESNET_FORMULA(larger(x, load(b + i))));
    case Op::Min: return vectors(RESNET_FORMULA(smaller(x, load(b + i))));
    case Op::Equal: return vectors(RESNET_FORMULA(one_if(hn::Eq(x, load(b + i)))));
    case Op::Less: return vectors(RESNET_FORMULA(one_if(hn::Lt(x, load(b + i)))));
    case Op::LessEqual: return vectors(RESNET_FORMULA(one_if(hn::Le(x, load(b + i)))));
    case Op::Select:
      return vectors(RESNET_FORMULA(hn::IfThenElse(hn::Eq(x, zero()), load(c + i), load(b + i))));
    case Op::ReluGrad: return vectors(RESNET_FORMULA(hn::IfThenElseZero(hn::Gt(load(b + i), zero()), x)));
    case Op::Sign: return scalars(RESNET_FORMULA(x > 0 ? 1.0F : x < 0 ? -1.0F : x));
    case Op::Floor: return scalars(RESNET_FORMULA(std::floor(x)));
    case Op::Exp: return vectors(RESNET_FORMULA(exponential(x)));
    case Op::Log: return scalars(RESNET_FORMULA(std::log(x)));
    case Op::Tanh: return vectors(RESNET_FORMULA(hyperbolic_tangent(x)));
    case Op::Sigmoid: return vectors(RESNET_FORMULA(logistic(x)));
    case Op::Erf: return vectors(RESNET_FORMULA(error_function(x)));
    case Op::Pow: return scalars(RESNET_FORMULA(std::pow(x, b[i])));
    default: fail("the CPU back end has no elementwise {}", name_of(op));
  }
#undef RESNET_FORMULA
}

void reduce_into(Op op, const float* from, float* to, int64_t count) {
  if (op == Op::ReduceSum) {
    write_exactly(to, count, [=](int64_t i) HWY_ATTR { return hn::Add(load(to + i), load(from + i)); });
  } else {
    write_exactly(to, count, [=](int64_t i) HWY_ATTR { return larger(load(to + i), load(from + i)); });
  }
}

float sum_of(const float* from, int64_t count) {
  Vec sums[2] = {zero(), zero()};
  int64_t i = 0;
  for (; i + 2 * kLanes <= count; i += 2 * kLanes) {
    sums[0] = hn::Add(sums[0], load(from + i));
    sums[1] = hn::Add(sums[1], load(from + i + kLanes));
  }
  float sum = hn::GetLane(hn::SumOfLanes(Tag(), hn::Add(sums[0], sums[1])));
  for (; i < count; ++i) sum += from[i];
  return sum;
}

void add_where_won(const float* from, const float* winners, float tap, float* to, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes) {
    const Vec won = hn::IfThenElseZero(hn::Eq(load(winners + i), splat(tap)), load(from + i));
    store(hn::Add(load(to + i), won), to + i);
  }
}

}  // namespace resnet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace resnet::cpu {

HWY_EXPORT(apply_elementwise);
HWY_EXPORT(reduce_into);
HWY_EXPORT(sum_of);
HWY_EXPORT(add_where_won);

void apply_elementwise(Op op, const float* a, const float* b, const float* c, float* to, int64_t count) {
  HWY_DYNAMIC_DISPATCH(apply_elementwise)(op, a, b, c, to, count);
}

void reduce_into(Op op, const float* from, float* to, int64_t count) {
  HWY_DYNAMIC_DISPATCH(reduce_into)(op, from, to, count);
}

float sum_of(const float* from, int64_t count) { return HWY_DYNAMIC_DISPATCH(sum_of)(from, count); }

void add_where_won(const float* from, const float* winners, float tap, float* to, int64_t count) {
  HWY_DYNAMIC_DISPATCH(add_where_won)(from, winners, tap, to, count);
}

}  // namespace resnet::cpu
#endif
