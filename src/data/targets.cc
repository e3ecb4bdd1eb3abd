#include "data/targets.h"

#include <algorithm>

namespace resnet {

Targets Targets::of_classes(const std::vector<int32_t>& classes) {
  Targets targets;
  for (const int32_t index : classes) targets.add_class(index);
  return targets;
}

std::span<const int32_t> Targets::classes(int64_t example) const {
  if (kind_ == TargetKind::Numbers) return {};
  return {classes_.data() + starts_[example], classes_.data() + starts_[example + 1]};
}

std::span<const float> Targets::numbers(int64_t example) const {
  if (kind_ != TargetKind::Numbers) return {};
  return {numbers_.data() + starts_[example], numbers_.data() + starts_[example + 1]};
}

void Targets::add_class(int32_t index) {
  classes_.push_back(index);
  end_example(Missing::No);
}

void Targets::add_classes(std::vector<int32_t> indices) {
  std::ranges::sort(indices);
  std::ranges::unique_copy(indices, std::back_inserter(classes_));
  end_example(Missing::No);
}

void Targets::add_numbers(std::span<const float> numbers) {
  std::ranges::copy(numbers, std::back_inserter(numbers_));
  end_example(Missing::No);
}

void Targets::add_missing(Missing why) { end_example(why); }

void Targets::add_copy(const Targets& from, int64_t example) {
  std::ranges::copy(from.classes(example), std::back_inserter(classes_));
  std::ranges::copy(from.numbers(example), std::back_inserter(numbers_));
  end_example(from.missing_.at(example));
}

void Targets::end_example(Missing missing) {
  missing_.push_back(missing);
  starts_.push_back(classes_.size() + numbers_.size());
}

}  // namespace resnet
