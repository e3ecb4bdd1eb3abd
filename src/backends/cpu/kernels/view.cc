#include "backends/cpu/kernels/view.h"

#include <algorithm>

#include "core/dtype.h"

namespace resnet::cpu {
namespace {

float widened(float value) { return value; }
float widened(Bf16 value) { return from_bf16(static_cast<uint16_t>(value)); }

}  // namespace

View::View(const Shape& shape, const Shape& strides, int64_t first) : first_(first) {
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (sizes_[rank_ - 1] > 1 && strides[axis] == sizes_[rank_ - 1] * strides_[rank_ - 1]) {
      sizes_[rank_ - 1] *= shape[axis];
      continue;
    }
    if (sizes_[rank_ - 1] > 1) ++rank_;
    sizes_[rank_ - 1] = shape[axis];
    strides_[rank_ - 1] = strides[axis];
  }
}

View View::broadcast(const Shape& from, const Shape& to) {
  Shape strides = row_major_strides(from);
  for (size_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), to.size() - from.size(), 0);
  return {to, strides};
}

int64_t View::place_of(int64_t element) const {
  int64_t place = first_;
  for (int axis = 0; axis < rank_; element /= sizes_[axis++])
    place += element % sizes_[axis] * strides_[axis];
  return place;
}

// Calls `visit(done, place, count)` for each run along the innermost axis.
template <class Visit>
void View::for_each_run(Range elements, const Visit& visit) const {
  std::array<int64_t, 8> index{};
  int64_t place = place_of(elements.begin);
  int64_t rest = elements.begin;
  for (int axis = 0; axis < rank_; rest /= sizes_[axis++]) index[axis] = rest % sizes_[axis];
  for (int64_t done = 0; done < elements.size();) {
    const int64_t count = std::min(sizes_[0] - index[0], elements.size() - done);
    visit(done, place, count);
    done += count;
    place -= index[0] * strides_[0];
    index[0] = 0;
    for (int axis = 1; axis < rank_; ++axis) {
      place += strides_[axis];
      if (++index[axis] < sizes_[axis]) break;
      place -= sizes_[axis] * strides_[axis];
      index[axis] = 0;
    }
  }
}

void View::gather(Pointer buffer, Range elements, float* to) const {
  // A value for each channel repeats, and three channels would make very short runs.
  const int64_t distinct = period() > 0 ? std::min(period(), elements.size()) : elements.size();
  const auto gather_from = [&](const auto* values) {
    for_each_run({elements.begin, elements.begin + distinct},
                 [=, stride = strides_[0]](int64_t done, int64_t place, int64_t count) {
                   for (int64_t i = 0; i < count; ++i) to[done + i] = widened(values[place + i * stride]);
                 });
  };
  if (buffer.element() == Element::BF16) {
    gather_from(buffer.as<Bf16>());
  } else {
    gather_from(buffer.as<float>());
  }
  for (int64_t done = distinct; done < elements.size(); done *= 2)
    std::copy_n(to, std::min(done, elements.size() - done), to + done);
}

void View::scatter(const float* from, Range elements, float* buffer) const {
  for_each_run(elements, [=, stride = strides_[0]](int64_t done, int64_t place, int64_t count) {
    for (int64_t i = 0; i < count; ++i) buffer[place + i * stride] = from[done + i];
  });
}

}  // namespace resnet::cpu
