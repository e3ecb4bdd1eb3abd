#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace resnet {

/// What the report can draw from `Metrics`.
enum class ReportSection {
  Confusion,
  Mistakes,
  WorstMisses,
  AnswersByTruth,
  Classes,
  ClassCurves,
  AccuracyByConfidence,
  ShareByProbability
};

/// An evaluation in its task's own words. All is plain text.
struct ScoreSheet {
  struct Line {
    std::string title, text;
  };
  struct Card {
    std::string title, value, note;
  };

  std::vector<std::string> brief;         ///< for one line of a log, such as "top-1 76.50%"
  std::vector<Line> lines;                ///< what `eval` prints below that
  std::string shortfall;                  ///< why a usual score is missing, if one is
  std::map<std::string, double> scalars;  ///< for TensorBoard and hooks

  // The report
  std::string meaning;  ///< of the first card
  std::vector<Card> cards;
  std::vector<ReportSection> sections;
};

/// Such as "76.5%", or a dash.
std::string percent(std::optional<double> share, int decimals = 1);

}  // namespace resnet
