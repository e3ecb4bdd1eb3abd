#include "backends/cpu/simd/normalize.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/normalize.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace resnet::cpu::HWY_NAMESPACE {

// The mean of `count` values, of which `vector_at(i)` gives those from i on.
template <class VectorAt>
HWY_INLINE float mean_of(int64_t count, const VectorAt& vector_at) {
  Vec even = zero();
  Vec odd = zero();
  int64_t i = 0;
  for (; i + 2 * kLanes <= count; i += 2 * kLanes) {
    even = hn::Add(even, vector_at(i));
    odd = hn::Add(odd, vector_at(i + kLanes));
  }
  for (; i < count; i += kLanes)
    even = hn::Add(even, hn::IfThenElseZero(hn::FirstN(Tag(), count - i), vector_at(i)));
  return hn::GetLane(hn::SumOfLanes(Tag(), hn::Add(even, odd))) / static_cast<float>(count);
}

// One row, with its mean taken off and divided by its deviation.
struct StandardRow {
  const float* x;
  float mean, inverse_deviation;

  HWY_INLINE Vec at(int64_t c) const {
    return hn::Mul(hn::Sub(load(x + c), splat(mean)), splat(inverse_deviation));
  }
};

// Each statistic ends in a long chain of dependent instructions, so several rows' are worked out side by
// side.
template <class Visit>
HWY_INLINE void for_each_standard_row(const NormRows& rows, const Visit& visit) {
  constexpr int64_t kTogether = 4;
  const int64_t channels = rows.channels;
  for (int64_t first = 0; first < rows.count; first += kTogether) {
    const int64_t count = std::min(kTogether, rows.count - first);
    StandardRow some[kTogether];
    for (int64_t r = 0; r < count; ++r) {
      const float* x = rows.x + (first + r) * channels;
      some[r] = {x, mean_of(channels, [&](int64_t c) HWY_ATTR { return load(x + c); }), 1};
    }
    for (int64_t r = 0; r < count; ++r) {
      const float variance = mean_of(channels, [row = some[r]](int64_t c) HWY_ATTR {
        const Vec centred = hn::Sub(load(row.x + c), splat(row.mean));
        return hn::Mul(centred, centred);
      });
      some[r].inverse_deviation = 1 / std::sqrt(variance + rows.epsilon);
    }
    for (int64_t r = 0; r < count; ++r) visit(first + r, some[r]);
  }
}

void normalize_rows(const NormRows& rows, const float* gamma, const float* beta, Pointer y) {
  const int64_t channels = rows.channels;
  with_type_of(y, [&](auto* results) HWY_ATTR {
    for_each_standard_row(rows, [=](int64_t r, StandardRow row) HWY_ATTR {
      write_exactly(results + r * channels, channels, [=](int64_t c) HWY_ATTR {
        return hn::MulAdd(row.at(c), load(gamma + c), load(beta + c));
      });
    });
  });
}

// With g = dy gamma and z the standard row: dx = (g - mean(g) - z mean(g z)) / deviation.
void input_gradient_of_rows(const NormRows& rows, const float* dy, const float* gamma, float* dx,
                            int64_t dx_stride) {
  const int64_t channels = rows.channels;
  for_each_standard_row(rows, [=](int64_t r, StandardRow row) HWY_ATTR {
    const auto g = [=](int64_t c) HWY_ATTR { return hn::Mul(load(dy + r * channels + c), load(gamma + c)); };
    const Vec mean = splat(mean_of(channels, g));
    const Vec along = splat(mean_of(channels, [=](int64_t c) HWY_ATTR { return hn::Mul(g(c), row.at(c)); }));
    for (int64_t c = 0; c < channels; c += kLanes) {
      const Vec rest = hn::NegMulAdd(row.at(c), along, hn::Sub(g(c), mean));
      store(hn::Mul(rest, splat(row.inverse_deviation)), dx + r * dx_stride + c);
    }
  });
}

void add_gamma_gradient_of_rows(const NormRows& rows, const float* dy, float* dgamma) {
  const int64_t channels = rows.channels;
  for_each_standard_row(rows, [=](int64_t r, StandardRow row) HWY_ATTR {
    for (int64_t c = 0; c < channels; c += kLanes)
      store(hn::MulAdd(load(dy + r * channels + c), row.at(c), load(dgamma + c)), dgamma + c);
  });
}

void softmax_columns(const Columns& scores, float scale) {
  const int64_t stride = scores.stride;
  const int64_t end = scores.rows * stride;
  for (int64_t first = 0; first < scores.blocks * kBlock; first += kLanes) {
    float* column = scores.data + first;
    // Two chains, since each maximum waits for the one before. A NaN that they miss shows in the total.
    Vec even = load(column);
    Vec odd = load(column + end - stride);
    for (int64_t at = 0; at + stride < end; at += 2 * stride) {
      even = hn::Max(even, load(column + at));
      odd = hn::Max(odd, load(column + at + stride));
    }
    const Vec largest = hn::Max(even, odd);
    Vec total = zero();
    for (int64_t at = 0; at != end; at += stride) {
      const Vec weight = bounded_exp(hn::Mul(hn::Sub(load(column + at), largest), splat(scale)));
      store(weight, column + at);
      total = hn::Add(total, weight);
    }
    const Vec share = hn::Div(splat(1), total);
    for (int64_t at = 0; at != end; at += stride) store(hn::Mul(load(column + at), share), column + at);
  }
}

void softmax_gradient_columns(const Columns& gradient, const float* weights, float scale) {
  const int64_t stride = gradient.stride;
  const int64_t end = gradient.rows * stride;
  for (int64_t first = 0; first < gradient.blocks * kBlock; first += kLanes) {
    float* column = gradient.data + first;
    const float* weight = weights + first;
    Vec mean = zero();
    for (int64_t at = 0; at != end; at += stride)
      mean = hn::MulAdd(load(column + at), load(weight + at), mean);
    for (int64_t at = 0; at != end; at += stride)
      store(hn::Mul(hn::Sub(load(column + at), mean), hn::Mul(load(weight + at), splat(scale))), column + at);
  }
}

}  // namespace resnet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace resnet::cpu {

HWY_EXPORT(normalize_rows);
HWY_EXPORT(input_gradient_of_rows);
HWY_EXPORT(add_gamma_gradient_of_rows);
HWY_EXPORT(softmax_columns);
HWY_EXPORT(softmax_gradient_columns);

void normalize_rows(const NormRows& rows, const float* gamma, const float* beta, Pointer y) {
  HWY_DYNAMIC_DISPATCH(normalize_rows)(rows, gamma, beta, y);
}

void input_gradient_of_rows(const NormRows& rows, const float* dy, const float* gamma, float* dx,
                            int64_t dx_stride) {
  HWY_DYNAMIC_DISPATCH(input_gradient_of_rows)(rows, dy, gamma, dx, dx_stride);
}

void add_gamma_gradient_of_rows(const NormRows& rows, const float* dy, float* dgamma) {
  HWY_DYNAMIC_DISPATCH(add_gamma_gradient_of_rows)(rows, dy, dgamma);
}

void softmax_columns(const Columns& scores, float scale) {
  HWY_DYNAMIC_DISPATCH(softmax_columns)(scores, scale);
}

void softmax_gradient_columns(const Columns& gradient, const float* weights, float scale) {
  HWY_DYNAMIC_DISPATCH(softmax_gradient_columns)(gradient, weights, scale);
}

}  // namespace resnet::cpu
#endif
