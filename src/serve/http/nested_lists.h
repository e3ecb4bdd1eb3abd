#pragma once

#include <utility>

#include "resnet/tensor.h"

namespace resnet::serve {

/// Works out a tensor's shape from its lists in JSON, as a parser meets them. A call that finds them to be no
/// tensor returns the cause, and else null.
class NestedLists {
 public:
  const Shape& shape() const { return shape_; }

  void open() {
    if (!lengths_.empty()) ++lengths_.back();
    lengths_.push_back(0);
  }

  const char* add_value() {
    if (!std::exchange(has_values_, true)) shape_.resize(lengths_.size());
    if (shape_.size() != lengths_.size()) return "its values are not all nested to one depth";
    if (!lengths_.empty()) ++lengths_.back();
    return nullptr;
  }

  const char* close() {
    if (lengths_.back() == 0) return "a list is empty";
    int64_t& size = shape_[lengths_.size() - 1];
    if (size != 0 && size != lengths_.back()) return "lists of one level differ in length";
    size = lengths_.back();
    lengths_.pop_back();
    return nullptr;
  }

 private:
  Shape shape_;
  Shape lengths_;  // so far, of the lists that are open
  bool has_values_ = false;
};

}  // namespace resnet::serve
