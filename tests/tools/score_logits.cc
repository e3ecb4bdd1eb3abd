// Reads cases of {"task", "logits", "labels"}, a line of JSON each, and prints a line of scores for each.
#include <cmath>
#include <iostream>
#include <nlohmann/json.hpp>

#include "core/json.h"
#include "tasks/classes/class_task.h"

namespace resnet {
namespace {

Json scores_of(const Json& question) {
  const ClassTask& task = with_classes(task_named(question.at("task").get<std::string>()), "this tool");
  const auto logits = question.at("logits").get<std::vector<std::vector<float>>>();
  DataSplit split = {.targets = Targets(TargetKind::ClassSet)};
  for (const Json& classes : question.at("labels"))
    split.targets.add_classes(classes.get<std::vector<int32_t>>());

  const CheckpointInfo model = {.classes = std::vector<std::string>(logits.at(0).size())};
  const std::unique_ptr<Scorer> scorer = task.scorer(split, model, {});
  Json probabilities, classes;
  for (int64_t index = 0; index < split.size(); ++index) {
    scorer->add(logits[index], index);
    probabilities.push_back(task.probabilities(logits[index]));
  }
  const Metrics metrics = scorer->result();
  for (const ClassScore& score : metrics.classes) {
    Json curve = Json::array();
    for (const OperatingPoint& point : score.curve)
      curve.push_back({point.threshold, point.recall, point.precision, point.false_positive_rate});
    classes.push_back({{"precision", score.precision().value_or(NAN)},
                       {"recall", score.recall().value_or(NAN)},
                       {"roc_auc", score.roc_auc.value_or(NAN)},
                       {"average_precision", score.average_precision.value_or(NAN)},
                       {"curve", curve}});
  }
  return {{"probabilities", probabilities},
          {"classes", classes},
          {"top1", metrics.top1},
          {"loss", metrics.loss},
          {"f1", metrics.f1},
          {"balanced_accuracy", metrics.balanced_accuracy},
          {"roc_auc", metrics.roc_auc.value_or(NAN)},
          {"mean_average_precision", metrics.mean_average_precision.value_or(NAN)}};
}

}  // namespace
}  // namespace resnet

int main() try {
  for (std::string line; std::getline(std::cin, line);)
    std::cout << resnet::scores_of(resnet::Json::parse(line)) << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
