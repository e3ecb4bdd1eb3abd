#pragma once

#include "io/output.h"
#include "runtime/passes/scoring.h"

/// The CSV files that `eval` writes.
namespace resnet {

extern const OutputKind kPredictionTable, kCurveTable;

/// A row for each example of a split: its label, the model's answer, and the numbers behind that.
/// The references must outlive it.
class PredictionTable {
 public:
  PredictionTable(const std::string& path, const CheckpointInfo& model, const DataSplit& split);

  /// In order. An example that is passed over gets a row without an answer.
  void add(const ImageScores& scores, int64_t example);
  /// The file appears only now.
  void commit();

 private:
  void begin_row();
  void pass_over_until(int64_t example);

  const CheckpointInfo& model_;
  const DataSplit& split_;
  const Task& task_;
  std::unique_ptr<AnswerFormat> format_;
  size_t cells_after_answer_ = 0;
  OutputFile writer_;
  int64_t next_ = 0;
};

void write_curve_table(const std::string& path, const Evaluation& evaluation);

}  // namespace resnet
