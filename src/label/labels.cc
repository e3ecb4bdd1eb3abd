#include "label/labels.h"

#include <algorithm>
#include <ranges>

#include "core/error.h"
#include "data/classes.h"

namespace resnet::label {

std::vector<std::string> Labels::names_of(const std::vector<int32_t>& classes) const {
  std::vector<std::string> names;
  names.reserve(classes.size());
  for (const int32_t index : classes) names.push_back(classes_[index]);
  return names;
}

void Labels::require_sound(const Change& change) const {
  const auto& [status, classes] = change.mark;
  if (change.image < 0 || change.image >= std::ssize(marks_)) fail("there is no image {}", change.image);
  if (!classes.empty() && (classes.front() < 0 || classes.back() >= std::ssize(classes_)))
    fail("there is no such class; reload the page");
  if (status != LabelStatus::Confirmed && !classes.empty()) fail("only a confirmed image has classes");
  if (status == LabelStatus::Confirmed && !several_ && classes.size() != 1)
    fail("an image has one class, unless you pass --task multilabel");
}

void Labels::mark(std::vector<Change> changes) {
  for (Change& change : changes) {
    std::vector<int32_t>& classes = change.mark.classes;
    std::ranges::sort(classes);
    classes.erase(std::ranges::unique(classes).begin(), classes.end());
    require_sound(change);
  }
  std::erase_if(changes, [&](const Change& change) { return marks_[change.image] == change.mark; });
  if (changes.empty()) return;
  for (Change& change : changes) std::swap(marks_[change.image], change.mark);
  earlier_.push_back({std::move(changes)});
}

void Labels::add_class(std::string_view name) {
  require_writable_class(class_name(name), classes_);
  earlier_.push_back({.classes = classes_});
  classes_.push_back(class_name(name));
}

void Labels::rename_class(int64_t index, std::string_view name) {
  if (index < 0 || index >= std::ssize(classes_)) fail("there is no such class; reload the page");
  std::vector<std::string> others = classes_;
  others.erase(others.begin() + index);
  require_writable_class(class_name(name), others);
  earlier_.push_back({.classes = classes_});
  classes_[index] = class_name(name);
}

std::vector<int64_t> Labels::undo() {
  if (!can_undo()) fail("there is nothing to undo");
  Step step = std::move(earlier_.back());
  earlier_.pop_back();
  if (step.classes) classes_ = std::move(*step.classes);
  for (const Change& change : step.marks | std::views::reverse) marks_[change.image] = change.mark;
  std::vector<int64_t> images;
  std::ranges::transform(step.marks, std::back_inserter(images), &Change::image);
  return images;
}

}  // namespace resnet::label
