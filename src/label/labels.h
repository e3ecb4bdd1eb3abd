#pragma once

#include <string>
#include <vector>

#include "data/label_sheet.h"

namespace resnet::label {

/// What a person has said of one image.
struct Mark {
  LabelStatus status = LabelStatus::Open;
  std::vector<int32_t> classes;  ///< ascending, and empty unless it is confirmed

  bool operator==(const Mark&) const = default;
};

struct Change {
  int64_t image = 0;
  Mark mark;
};

/// The classes, each image's mark, and the way back. What changes them throws Error, before it does, if they
/// would be unsound.
class Labels {
 public:
  Labels(std::vector<std::string> classes, std::vector<Mark> marks, bool several)
      : classes_(std::move(classes)), marks_(std::move(marks)), several_(several) {}

  const std::vector<std::string>& classes() const { return classes_; }
  const std::vector<Mark>& marks() const { return marks_; }
  /// Whether an image may have any number of classes.
  bool are_several() const { return several_; }
  bool can_undo() const { return !earlier_.empty(); }
  std::vector<std::string> names_of(const std::vector<int32_t>& classes) const;

  /// Each of these is one step to undo.
  void mark(std::vector<Change> changes);
  void add_class(std::string_view name);
  void rename_class(int64_t index, std::string_view name);
  /// Returns the images whose marks it has put back.
  std::vector<int64_t> undo();

 private:
  struct Step {
    std::vector<Change> marks;
    std::optional<std::vector<std::string>> classes;
  };
  void require_sound(const Change& change) const;

  std::vector<std::string> classes_;
  std::vector<Mark> marks_;
  bool several_;
  std::vector<Step> earlier_;  ///< what each step replaced
};

}  // namespace resnet::label
