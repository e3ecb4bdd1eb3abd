#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace resnet {

/// What a model is to answer for an image. Its task says which.
enum class TargetKind {
  Class,      ///< an index into the class names
  ClassSet,   ///< any number of those
  Numbers,    ///< one for each of the model's outputs, which the class names then name; NaN where a cell is
              ///< empty
  Condition,  ///< no class if the image is good, and else the only class
};

/// What the two conditions are called. The second is also the name of that class.
inline const char* condition_name(bool is_defective) { return is_defective ? "anomalous" : "good"; }

inline bool are_classes(TargetKind kind) { return kind == TargetKind::Class || kind == TargetKind::ClassSet; }

/// Why an example has no target.
enum class Missing : uint8_t { No, Damaged, Unlabelled, UnknownClass };

/// The right answers for the examples of a split, all of one kind.
class Targets {
 public:
  Targets() = default;
  explicit Targets(TargetKind kind) : kind_(kind) {}
  static Targets of_classes(const std::vector<int32_t>& classes);

  TargetKind kind() const { return kind_; }
  int64_t size() const { return std::ssize(missing_); }

  Missing missing(int64_t example) const { return missing_[example]; }
  bool has(int64_t example) const { return missing(example) == Missing::No; }
  /// Ascending. Empty if the target is missing, or is numbers.
  std::span<const int32_t> classes(int64_t example) const;
  /// Empty if the target is missing, or is classes.
  std::span<const float> numbers(int64_t example) const;

  /// Each of these adds an example.
  void add_class(int32_t index);
  /// In any order, and perhaps with repeats.
  void add_classes(std::vector<int32_t> indices);
  void add_numbers(std::span<const float> numbers);
  void add_missing(Missing why);
  void add_copy(const Targets& from, int64_t example);

 private:
  void end_example(Missing missing);

  TargetKind kind_ = TargetKind::Class;
  std::vector<Missing> missing_;
  /// All examples' values in a row. One of the two is empty.
  std::vector<int32_t> classes_;
  std::vector<float> numbers_;
  std::vector<size_t> starts_ = {0};  ///< of each example's values, and then their end
};

}  // namespace resnet
