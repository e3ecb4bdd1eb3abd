#pragma once

#include <span>
#include <string>
#include <vector>

#include "core/json.h"
#include "data/targets.h"

namespace resnet {

struct RankedClass {
  int index = 0;
  float probability = 0;
  bool present = false;  ///< it is the answer, or one of them
};

/// What a model makes of one image.
struct Decision {
  std::span<const float> logits;
  std::vector<RankedClass> ranked;  ///< see `Task::decide`
};

/// How a task's answers are written. Cells are ready for a CSV file.
class AnswerFormat {
 public:
  using Texts = std::vector<std::string>;

  virtual ~AnswerFormat() = default;

  /// For `predict --json`, and the server's answer to an upload.
  virtual void add_fields(OrderedJson& json, const Decision& decision) const = 0;

  /// The table that `predict` prints, beside the file's name.
  virtual std::string table_heading() const = 0;
  virtual Texts table_lines(const Decision& decision) const = 0;

  /// `predict --csv`.
  virtual Texts csv_headings() const = 0;
  virtual Texts csv_cells(const Decision& decision) const = 0;

  /// `eval --predictions`: the right answer, the model's, and the numbers behind that.
  virtual std::string target_cell(const Targets& targets, int64_t example) const = 0;
  virtual std::string answer_cell(const Decision& decision) const = 0;
  virtual Texts detail_headings() const = 0;
  virtual std::vector<float> details(const Decision& decision) const = 0;
};

}  // namespace resnet
