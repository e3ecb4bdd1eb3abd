#pragma once

#include <string>
#include <vector>

#include "runtime/predictor.h"

namespace resnet {

/// What became of one file.
struct Prediction {
  std::string file;
  std::vector<RankedClass> ranked;
  std::string error;  ///< the cause, if there is no ranking
};

/// Lays predictions out for standard output. Names stay text, whatever bytes they hold.
class PredictionFormat {
 public:
  enum class Kind { Table, Json, Csv };

  /// `top_k` classes are shown for each of `files`.
  PredictionFormat(Kind kind, std::vector<std::string> labels, int top_k,
                   const std::vector<std::string>& files);

  /// Empty if there is none.
  std::string header() const;
  /// Without a final newline. A table has a line for each class.
  std::string row(const Prediction& prediction) const;

 private:
  std::string table_row(const Prediction& prediction) const;
  std::string json_row(const Prediction& prediction) const;
  std::string csv_row(const Prediction& prediction) const;

  Kind kind_;
  std::vector<std::string> labels_;
  int top_k_;
  size_t file_width_ = 4;
};

}  // namespace resnet
