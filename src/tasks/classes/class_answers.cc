#include "tasks/classes/class_answers.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "io/json.h"
#include "io/spreadsheet.h"

namespace resnet {
namespace {

std::vector<int32_t> present_in(const Decision& decision) {
  std::vector<int32_t> classes;
  for (const RankedClass& each : decision.ranked) {
    if (each.present) classes.push_back(each.index);
  }
  return classes;
}

/// Of a percentage, so that two digits show how far each threshold is from 0% and 100%.
int decimals_for(const Thresholds& thresholds) {
  constexpr int kMostDecimals = 6;
  int decimals = 1;
  for (const Threshold& threshold : thresholds) {
    const double margin = 100.0 * std::min(threshold.probability, 1 - threshold.probability);
    while (decimals < kMostDecimals && margin * std::pow(10, decimals) < 10) ++decimals;
  }
  return decimals;
}

class ClassAnswers : public AnswerFormat {
 public:
  ClassAnswers(const ClassTask& task, const std::vector<std::string>& names, int top_k, Presence presence,
               const Thresholds& thresholds)
      : task_(task),
        names_(names),
        top_k_(std::min(top_k, static_cast<int>(names.size()))),
        shows_presence_(presence == Presence::Shown),
        thresholds_(thresholds),
        decimals_(decimals_for(thresholds)) {}

  void add_fields(OrderedJson& json, const Decision& decision) const override {
    for (const auto& [index, probability, present] : decision.ranked) {
      json[kClassesOutput].push_back(index);
      json[kLabelsOutput].push_back(names_[index]);
      json[kProbabilitiesOutput].push_back(shortest_double(probability));
      if (shows_presence_) json["present"].push_back(present);
      if (thresholds_.empty()) continue;
      const std::optional<float> threshold = threshold_of(index);
      json["thresholds"].push_back(threshold ? OrderedJson(shortest_double(*threshold)) : OrderedJson());
    }
  }

  std::string table_heading() const override {
    if (thresholds_.empty()) return "PROBABILITY  LABEL";
    return fmt::format(kDecisionRow, "DECISION", "PROBABILITY", "THRESHOLD", "LABEL");
  }

  Texts table_lines(const Decision& decision) const override {
    Texts lines;
    for (const RankedClass& each : decision.ranked)
      lines.push_back(thresholds_.empty() ? plain_line(each) : decision_line(each));
    return lines;
  }

  Texts csv_headings() const override {
    Texts headings;
    for (int rank = 1; rank <= top_k_; ++rank) {
      for (const char* column : {"class", "label", "probability"})
        headings.push_back(fmt::format("{}_{}", column, rank));
    }
    if (shows_presence_) headings.emplace_back("present");
    return headings;
  }

  Texts csv_cells(const Decision& decision) const override {
    Texts cells;
    for (const RankedClass& each : std::span(decision.ranked).first(top_k_)) {
      cells.insert(cells.end(), {fmt::to_string(each.index), csv_text(names_[each.index]),
                                 fmt::to_string(each.probability)});
    }
    if (shows_presence_) cells.push_back(names_cell(present_in(decision)));
    return cells;
  }

  std::string target_cell(const Targets& targets, int64_t example) const override {
    return names_cell(targets.classes(example));
  }

  std::string answer_cell(const Decision& decision) const override {
    std::vector<int32_t> classes = present_in(decision);
    std::ranges::sort(classes);  // as the target's are, so that equal answers are equal cells
    return names_cell(classes);
  }

  Texts detail_headings() const override {
    Texts headings;
    for (const std::string& name : names_) headings.push_back(csv_text("probability_" + name));
    return headings;
  }

  std::vector<float> details(const Decision& decision) const override {
    return task_.probabilities(decision.logits);
  }

 private:
  static constexpr const char* kDecisionRow = "{:8}  {:>11}  {:>10}  {}";

  std::optional<float> threshold_of(int index) const {
    const auto found = std::ranges::find(thresholds_, index, &Threshold::index);
    return found != thresholds_.end() ? std::optional(found->probability) : std::nullopt;
  }

  std::string percentage(float share) const { return fmt::format("{:.{}f}%", 100.0 * share, decimals_); }

  std::string plain_line(const RankedClass& each) const {
    const char* mark = each.present ? "yes  " : "no   ";
    return fmt::format("{:>11}  {}{}", percentage(each.probability), shows_presence_ ? mark : "",
                       names_[each.index]);
  }

  std::string decision_line(const RankedClass& each) const {
    const std::optional<float> threshold = threshold_of(each.index);
    return fmt::format(kDecisionRow, each.present ? "yes" : "no", percentage(each.probability),
                       threshold ? percentage(*threshold) : "-", names_[each.index]);
  }

  std::string names_cell(std::span<const int32_t> classes) const {
    std::vector<std::string_view> names;
    for (const int32_t index : classes) names.emplace_back(names_[index]);
    return csv_text(fmt::to_string(fmt::join(names, ";")));
  }

  const ClassTask& task_;
  const std::vector<std::string>& names_;
  int top_k_;
  bool shows_presence_;
  Thresholds thresholds_;
  int decimals_;
};

}  // namespace

std::unique_ptr<AnswerFormat> class_answer_format(const ClassTask& task,
                                                  const std::vector<std::string>& names, int top_k,
                                                  Presence presence, const Thresholds& thresholds) {
  return std::make_unique<ClassAnswers>(task, names, top_k, presence, thresholds);
}

}  // namespace resnet
