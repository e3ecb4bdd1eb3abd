#pragma once

#include <string>
#include <vector>

#include "app/commands/predict_heat_maps.h"

namespace resnet {

/// Lays predictions out for standard output. Names stay text, whatever bytes they hold.
class PredictionFormat {
 public:
  enum class Kind { Table, Json, Csv };

  /// `top_k` classes are shown for each of `files`. Without labels, a row is just its file, or its error.
  PredictionFormat(Kind kind, const CheckpointInfo& model, std::vector<std::string> labels, int top_k,
                   const std::vector<std::string>& files);
  /// Its format refers to its labels.
  PredictionFormat(const PredictionFormat&) = delete;
  PredictionFormat& operator=(const PredictionFormat&) = delete;

  /// Empty if there is none.
  std::string header() const;
  /// Without a final newline. A table has a line for each class. Only JSON tells of `heat_maps`.
  std::string row(const std::string& file, const Answer& answer,
                  const std::vector<SavedHeatMap>& heat_maps) const;

 private:
  std::string table_row(const std::string& file, const Answer& answer) const;
  std::string json_row(const std::string& file, const Answer& answer,
                       const std::vector<SavedHeatMap>& heat_maps) const;
  std::string csv_row(const std::string& file, const Answer& answer) const;

  Kind kind_;
  bool knows_unknown_;
  std::vector<std::string> labels_;
  std::unique_ptr<AnswerFormat> format_;
  AnswerFormat::Texts csv_headings_;  ///< between the file's and the error's
  size_t file_width_ = 4;
};

}  // namespace resnet
