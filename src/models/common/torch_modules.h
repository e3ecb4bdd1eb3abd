#pragma once

#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "models/family.h"

namespace resnet {

/// Which of PyTorch's modules fills each of our scopes, where libraries name the same layer in several ways.
class TorchModules {
 public:
  explicit TorchModules(const ForeignWeights& weights) : weights_(weights) {}

  /// Whether the weights have a tensor of that name, or a module of that name with a weight.
  bool exists(const std::string& theirs) const;
  /// The first of `names` that exists after `prefix`, or else the first of all.
  std::string find(const std::string& prefix, std::initializer_list<std::string_view> names) const;

  /// `ours` is a layer's scope and `theirs` a module, or `ours` is a variable and `theirs` a tensor.
  /// Several of theirs are joined.
  void fill(const std::string& ours, std::vector<std::string> theirs);
  void fill(const std::string& ours, const std::string& prefix,
            std::initializer_list<std::string_view> names) {
    fill(ours, {find(prefix, names)});
  }

  /// The size of an axis, as stored, of the first tensor or weight that fills `ours`; 0 if there is none.
  int size(const std::string& ours, size_t axis) const;

  /// For `WeightMap::names_for`. It does not refer to this object.
  std::function<std::vector<std::string>(const Variable&)> names_for() const;

 private:
  const Shape* shape_of(const std::string& theirs) const;

  const ForeignWeights& weights_;
  std::map<std::string, std::vector<std::string>> sources_;
};

}  // namespace resnet
