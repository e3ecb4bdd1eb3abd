#include "app/commands/check_findings.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "app/cli/console.h"
#include "data/classes.h"

namespace resnet {
namespace {

OrderedJson names_of(std::span<const int32_t> classes, const std::vector<std::string>& class_names) {
  OrderedJson names = OrderedJson::array();
  for (const int32_t index : classes) names.push_back(class_names[index]);
  return names;
}

}  // namespace

void add_findings(OrderedJson& problems, const Findings& findings,
                  const std::vector<std::string>& class_names) {
  const DataSplit& examples = findings.examples;
  for (const auto& [example, answer, probability] : findings.suspects) {
    const std::span<const int32_t> labels = examples.classes_of(example);
    const std::string message =
        fmt::format("it is labelled '{}', which has a probability of {:.1f}%, and looks like '{}'",
                    join_classes(labels, class_names), 100 * probability, join_classes(answer, class_names));
    problems.push_back({{"file", examples.name(example)},
                        {"kind", "suspect_label"},
                        {"message", message},
                        {"split", name_of(findings.splits[example])},
                        {"labels", names_of(labels, class_names)},
                        {"answer", names_of(answer, class_names)},
                        {"probability", probability}});
  }
  for (const auto& [first, second, cosine] : findings.near_duplicates) {
    const std::string_view split = name_of(findings.splits[second]),
                           other_split = name_of(findings.splits[first]);
    const std::string where =
        split == other_split ? ""
                             : fmt::format(", which is in the {} split and not in {}", other_split, split);
    const std::string message =
        fmt::format("it is nearly the same as {}{} (similarity {:.2f})", examples.name(first), where, cosine);
    problems.push_back({{"file", examples.name(second)},
                        {"kind", "near_duplicate"},
                        {"message", message},
                        {"split", split},
                        {"other", examples.name(first)},
                        {"other_split", other_split},
                        {"similarity", cosine}});
  }
}

void print_findings(const Findings& findings, const std::vector<std::string>& class_names) {
  constexpr int64_t kMostPrinted = 20;
  OrderedJson problems = OrderedJson::array();
  add_findings(problems, findings, class_names);
  std::map<std::string, int64_t> counts;
  for (const OrderedJson& problem : problems) {
    const auto text = [&](const char* key) { return problem.at(key).get<std::string>(); };
    if (++counts[text("kind")] <= kMostPrinted)
      print_line(printable(fmt::format("warning: {}: {}", text("file"), text("message"))));
  }
  for (const auto& [kind, count] : counts) {
    if (count > kMostPrinted)
      print_line(fmt::format("--json lists {} more of the kind {}; --report FILE shows pictures.",
                             count - kMostPrinted, kind));
  }
}

}  // namespace resnet
