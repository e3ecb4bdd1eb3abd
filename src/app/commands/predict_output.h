#pragma once

#include <string>
#include <vector>

#include "runtime/batch_prediction.h"

namespace resnet {

/// Lays predictions out for standard output. Names stay text, whatever bytes they hold.
class PredictionFormat {
 public:
  enum class Kind { Table, Json, Csv };

  /// `top_k` classes are shown for each of `files`. Without labels, a row is just its file, or its error.
  PredictionFormat(Kind kind, std::vector<std::string> labels, int top_k,
                   const std::vector<std::string>& files);

  /// Empty if there is none.
  std::string header() const;
  /// Without a final newline. A table has a line for each class.
  std::string row(const std::string& file, const Answer& answer) const;

 private:
  std::string table_row(const std::string& file, const Answer& answer) const;
  std::string json_row(const std::string& file, const Answer& answer) const;
  std::string csv_row(const std::string& file, const Answer& answer) const;

  Kind kind_;
  std::vector<std::string> labels_;
  int top_k_;
  size_t file_width_ = 4;
};

}  // namespace resnet
