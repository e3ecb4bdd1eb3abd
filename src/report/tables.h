#pragma once

#include "io/file.h"
#include "runtime/passes/scoring.h"

/// The CSV files that `eval` writes.
namespace resnet {

/// Throws unless `path` can be written, and is new or an earlier table that begins with `headings`.
void require_room_for_table(const std::string& path, std::string_view headings);

/// A row for each example of a split: its label, the model's answer, and the numbers behind that.
/// The references must outlive it.
class PredictionTable {
 public:
  static constexpr std::string_view kFirstHeadings = "file,label,answer,";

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
  AtomicWriter writer_;
  int64_t next_ = 0;
};

inline constexpr std::string_view kCurveHeadings = "class,threshold,recall,precision,false_positive_rate\n";
void write_curve_table(const std::string& path, const Evaluation& evaluation);

}  // namespace resnet
