#include "report/next_steps.h"
#include "io/text.h"

#include <fmt/format.h>

#include <algorithm>

#include "checkpoint/model_dir.h"
#include "io/file.h"
#include "report/summary.h"
#include "settings/table.h"
#include "tasks/task.h"

namespace resnet {
namespace {

/// The run's folder, or the file if it lies in none.
std::string place_of(const Checkpoint& model) {
  return step_of_checkpoint(model.path) ? parent_path(model.path) : model.path;
}

/// The two classes that are most often taken for each other.
struct ConfusedPair {
  int first = 0, second = 0;
  int64_t images = 0;
};

ConfusedPair most_confused(const Metrics& metrics) {
  std::map<std::pair<int, int>, int64_t> both_ways;
  for (const auto& [cell, count] : metrics.confusion) {
    if (cell.first != cell.second) both_ways[std::minmax(cell.first, cell.second)] += count;
  }
  ConfusedPair most;
  for (const auto& [pair, count] : both_ways) {
    if (count > most.images) most = {pair.first, pair.second, count};
  }
  return most;
}

/// Each method gives one piece of advice, if it applies.
class Adviser {
 public:
  using Advice = std::optional<NextStep>;

  Adviser(const ReportSubject& subject, const Metrics& metrics)
      : subject_(subject), model_(subject.model), metrics_(metrics) {}

  Advice random_weights() const {
    if (is_pretrained() || !is_built_in() || !makes_mistakes()) return std::nullopt;
    return NextStep{
        "This model began from random weights. On few images a pretrained network is nearly always better.",
        new_run("pretrained", "--pretrained auto")};
  }

  Advice few_images() const {
    constexpr int64_t kFew = 30;
    constexpr size_t kMostNamed = 5;
    const DataSplit& training = metrics_.cross_validated ? subject_.examples : subject_.training;
    if (training.empty() || task().measures()) return std::nullopt;
    const std::vector<int64_t> counts = class_counts(training, std::ssize(model_.classes));
    std::multimap<int64_t, std::string> scarce;
    for (size_t index = 0; index < counts.size(); ++index) {
      if (counts[index] < kFew) scarce.emplace(counts[index], model_.classes[index]);
    }
    if (scarce.empty()) return std::nullopt;
    std::vector<std::string> named;
    for (const auto& [count, name] : scarce) {
      if (named.size() < kMostNamed) named.push_back(fmt::format("'{}' has {}", name, count));
    }
    return NextStep{fmt::format("Add images to the {} with fewer than {} to train on: {}. Then train again.",
                                scarce.size() == 1 ? "class" : fmt::format("{} classes", scarce.size()), kFew,
                                fmt::join(named, ", ")),
                    training_again()};
  }

  Advice confused_classes() const {
    constexpr int64_t kFewestImages = 3;
    constexpr double kLeastShare = 0.03;
    const auto [first, second, images] = most_confused(metrics_);
    if (images < kFewestImages) return std::nullopt;
    const int64_t of_both = metrics_.classes[first].examples + metrics_.classes[second].examples;
    if (fraction(images, of_both) < kLeastShare) return std::nullopt;
    // A network that was trained on these labels would take their side.
    const std::string judge = is_pretrained() && !is_solved() ? setting("pretrained") : place_of(model_);
    return NextStep{
        fmt::format("'{}' and '{}' are taken for each other in {} of their {} images. Look for wrong labels; "
                    "if people "
                    "cannot tell the two apart either, make them one class.",
                    model_.classes[first], model_.classes[second], images, of_both),
        fmt::format("resnet check{} --pretrained {} --report check.html", data_flags(), shell_word(judge))};
  }

  Advice wide_interval() const {
    constexpr double kWide = 0.06;
    const std::optional<std::pair<double, double>> interval = headline_score(metrics_).interval;
    const Criterion& headline = task().headline();
    if (!interval || !headline.is_share || interval->second - interval->first < kWide) return std::nullopt;
    return NextStep{
        fmt::format("With {} images to score, the {} may be anywhere from {} to {}. Four times as many "
                    "would halve that range. Add images, and train again.",
                    metrics_.examples, headline.label, percent(interval->first), percent(interval->second)),
        training_again()};
  }

  Advice time_budget() const {
    if (!is_solved() || task().remembers() || !setting("time_budget").empty() || !makes_mistakes())
      return std::nullopt;
    std::string flags = "--time_budget 30m --pretrained " + shell_word(setting("pretrained"));
    if (!setting("max_model_mb").empty()) flags += " --max_model_mb " + setting("max_model_mb");
    return NextStep{
        "The run had no --time_budget. Given time, more layers are trained, and kept if they score better.",
        new_run("longer", flags)};
  }

  Advice calibration() const {
    constexpr int64_t kFewestImages = 20;  // as `calibrate` needs
    if (!model_.calibration.is_empty() || task().measures()) return std::nullopt;
    if (metrics_.examples < kFewestImages || !makes_mistakes()) return std::nullopt;
    return NextStep{
        fmt::format(
            "The model is not calibrated: its confidence is off by {} on average. With --recall "
            "CLASS=0.95 this also sets a threshold, and with --unknown 0.05 it notices images of no class.",
            percent(metrics_.calibration_error)),
        command_on_model("calibrate", model_)};
  }

 private:
  const Task& task() const { return task_named(model_.task); }
  std::string setting(const std::string& name) const {
    return model_.settings.contains(name) ? model_.settings.at(name) : "";
  }
  bool is_pretrained() const { return !setting("pretrained").empty() && setting("pretrained") != "none"; }
  bool is_built_in() const { return !model_.architecture.empty(); }
  /// It took no steps.
  bool is_solved() const { return is_pretrained() && subject_.curves.learning_rate.empty(); }
  bool makes_mistakes() const { return !metrics_.mistakes.empty(); }

  /// Those that the run was given, each after a space.
  std::string data_flags() const {
    DataConfig unused;
    SettingList table;
    add_source_settings(table, unused);
    std::string flags;
    for (const Setting& flag : table) {
      const std::string& name = flag.name();
      if (!model_.settings.contains(name) || model_.derived_settings.contains(name)) continue;
      flags += name == "data_dir" ? " " : " --" + name + "=";
      flags += shell_word(setting(name));
    }
    return flags;
  }

  std::string folder_beside(std::string_view suffix) const {
    return shell_word(fmt::format("{}-{}", place_of(model_), suffix));
  }

  std::string new_run(std::string_view suffix, std::string_view flags) const {
    return fmt::format("resnet train{} {} --model_dir {}", data_flags(), flags, folder_beside(suffix));
  }

  /// A solved run takes new images in its own folder, and one that took steps must start anew.
  std::string training_again() const {
    if (is_solved()) return command_on_model("train", model_);
    return fmt::format("resnet train --config {} --model_dir {}",
                       shell_word(join_path(place_of(model_), "settings.yaml")), folder_beside("more"));
  }

  const ReportSubject& subject_;
  const Checkpoint& model_;
  const Metrics& metrics_;
};

}  // namespace

std::string command_on_model(std::string_view command, const Checkpoint& model) {
  return fmt::format("resnet {} --model_dir {}", command, shell_word(place_of(model)));
}

std::vector<NextStep> next_steps(const ReportSubject& subject, const Metrics& metrics) {
  const bool is_of_run = !subject.model.settings.empty() && step_of_checkpoint(subject.model.path);
  const bool is_fair = metrics.split != Split::Train || metrics.cross_validated;
  if (!is_of_run || !is_fair || metrics.synthetic) return {};
  const Adviser adviser(subject, metrics);
  std::vector<NextStep> steps;
  for (const auto advise : {&Adviser::random_weights, &Adviser::few_images, &Adviser::confused_classes,
                            &Adviser::wide_interval, &Adviser::time_budget, &Adviser::calibration}) {
    if (Adviser::Advice step = (adviser.*advise)()) steps.push_back(std::move(*step));
  }
  return steps;
}

}  // namespace resnet
