#include "app/commands/check_output.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "app/cli/console.h"
#include "data/split.h"

namespace resnet {
namespace {

/// Of each kind that a network finds.
constexpr int64_t kMostPrinted = 20;

OrderedJson json_of(const ImageCounts& counts) {
  return {{"train", counts.train}, {"validation", counts.validation}, {"test", counts.test}};
}

OrderedJson json_of(const Problem& problem) {
  return {{"file", problem.file}, {"kind", problem.kind}, {"message", problem.message}};
}

OrderedJson json_of(const SuspectImage& suspect) {
  OrderedJson json = json_of(static_cast<const Problem&>(suspect));
  json["split"] = name_of(suspect.split);
  json["labels"] = suspect.labels;
  json["answer"] = suspect.answer;
  json["probability"] = suspect.probability;
  return json;
}

OrderedJson json_of(const NearDuplicate& duplicate) {
  OrderedJson json = json_of(static_cast<const Problem&>(duplicate));
  json["split"] = name_of(duplicate.split);
  json["other"] = duplicate.other;
  json["other_split"] = name_of(duplicate.other_split);
  json["similarity"] = duplicate.similarity;
  return json;
}

void print_counts(const CheckResult& result) {
  const auto print_row = [&](const auto& train, const auto& validation, const auto& test,
                             const std::string& text) {
    const std::string test_cell = result.total.test == 0 ? "" : fmt::format(" {:>8}", test);
    print_line(fmt::format("{:>9} {:>10}{}  {}", train, validation, test_cell, text));
  };
  print_row("train", "validation", "test", "class");
  for (size_t c = 0; c < result.classes.size(); ++c) {
    const ImageCounts& counts = result.counts[c];
    print_row(counts.train, counts.validation, counts.test, printable(result.classes[c]));
  }
  print_row(result.total.train, result.total.validation, result.total.test,
            result.classes.size() == 1
                ? fmt::format("in all, from {}\n", result.kind)
                : fmt::format("in {} classes, from {}\n", result.classes.size(), result.kind));
}

void print_problem(const Problem& problem) {
  const char* severity = problem.fatal ? "error" : "warning";
  print_line(printable(fmt::format("{}: {}: {}", severity, problem.file, problem.message)));
}

template <class Finding>
void print_first(const std::vector<Finding>& findings) {
  for (const Finding& finding : findings | std::views::take(kMostPrinted)) print_problem(finding);
}

template <class Finding>
void mention_the_rest(const std::vector<Finding>& findings) {
  if (std::ssize(findings) <= kMostPrinted) return;
  print_line(fmt::format("--json lists {} more of the kind {}; --report FILE shows pictures.",
                         std::ssize(findings) - kMostPrinted, findings.front().kind));
}

}  // namespace

OrderedJson check_json(const CheckResult& result) {
  OrderedJson by_class = OrderedJson::array();
  for (size_t c = 0; c < result.classes.size(); ++c) {
    OrderedJson entry = {{"class", result.classes[c]}};
    entry.update(json_of(result.counts[c]));
    by_class.push_back(entry);
  }
  OrderedJson problems = OrderedJson::array();
  for (const Problem& problem : result.problems) problems.push_back(json_of(problem));
  for (const SuspectImage& suspect : result.suspects) problems.push_back(json_of(suspect));
  for (const NearDuplicate& duplicate : result.near_duplicates) problems.push_back(json_of(duplicate));

  OrderedJson json = json_of(result.total);
  json["unlabelled"] = result.unlabelled;
  json["leaked"] = result.leaked;
  json["classes"] = result.classes;
  json["counts"] = by_class;
  json["problems"] = problems;
  return json;
}

void print_check(const CheckResult& result) {
  print_counts(result);
  for (const Problem& problem : result.problems) print_problem(problem);
  print_first(result.suspects);
  print_first(result.near_duplicates);
  mention_the_rest(result.near_duplicates);
  mention_the_rest(result.suspects);
  const int64_t errors = std::ranges::count_if(result.problems, &Problem::fatal);
  const int64_t all =
      std::ssize(result.problems) + std::ssize(result.suspects) + std::ssize(result.near_duplicates);
  print_line(all == 0 ? "No problems found."
                      : fmt::format("Errors: {}. Warnings: {}.", errors, all - errors));
}

}  // namespace resnet
