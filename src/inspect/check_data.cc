#include "inspect/check_data.h"

#include <fmt/core.h>

#include "data/classes.h"
#include "data/leaks.h"
#include "data/tools/audit.h"
#include "data/tools/pixel_range.h"
#include "inspect/audit/page.h"
#include "report/html.h"

namespace resnet {
namespace {

using Names = std::vector<std::string>;

std::vector<ImageCounts> counts_by_class(const Dataset& data) {
  const int64_t classes = std::ssize(data.class_names);
  const std::vector<int64_t> train = class_counts(data.train, classes);
  const std::vector<int64_t> validation = class_counts(data.validation, classes);
  const std::vector<int64_t> test = class_counts(data.test, classes);
  std::vector<ImageCounts> counts(classes);
  for (int64_t c = 0; c < classes; ++c) counts[c] = {train[c], validation[c], test[c]};
  return counts;
}

Names names_of(std::span<const int32_t> classes, const Names& class_names) {
  Names names;
  for (const int32_t index : classes) names.push_back(class_names[index]);
  return names;
}

SuspectImage as_problem(const SuspectLabel& suspect, const Findings& findings, const Names& class_names) {
  const auto& [example, classes, numbers, probability] = suspect;
  const Targets& targets = findings.examples.targets;
  const std::string message =
      fmt::format("it is labelled '{}', which has a probability of {:.1f}%, and looks like '{}'",
                  describe_target(targets, example, class_names), 100 * probability,
                  describe_answer(suspect, class_names));
  const Problem problem = {findings.examples.name(example), "suspect_label", message};
  Names labels = names_of(targets.classes(example), class_names);
  for (const float number : targets.numbers(example)) labels.push_back(fmt::format("{}", number));
  return {problem, findings.splits[example], labels,
          numbers.empty() ? names_of(classes, class_names) : numbers, probability};
}

NearDuplicate as_problem(const SimilarPair& pair, const Findings& findings) {
  const std::string other = findings.examples.name(pair.first);
  const Split split = findings.splits[pair.second];
  const Split other_split = findings.splits[pair.first];
  std::string message = "it is nearly the same as " + other;
  if (split != other_split)
    message += fmt::format(", which is in the {} split and not in {}", name_of(other_split), name_of(split));
  message += fmt::format(" (similarity {:.2f})", pair.cosine);
  const Problem problem = {findings.examples.name(pair.second), "near_duplicate", message};
  return {problem, split, other, other_split, pair.cosine};
}

}  // namespace

CheckResult check_data(const CheckConfig& config, const DataOptions& options, const Host& host,
                       const Monitor& monitor) {
  const auto report = [&](int64_t done, int64_t total) {
    monitor.progress({"Checking", done, total});
    monitor.poll_alone();
  };
  monitor.poll_alone();
  const Contents contents = audit_data(options, report, config.loader_threads.value_or(0));
  const Dataset& data = contents.dataset;
  CheckResult result = {.kind = data.kind,
                        .classes = data.class_names,
                        .counts = counts_by_class(data),
                        .total = {data.train.size(), data.validation.size(), data.test.size()},
                        .unlabelled = data.unlabelled,
                        .leaked = std::ssize(copied_from_training(data)),
                        .problems = contents.problems};
  if (!config.pretrained) return result;

  const Findings findings = audit_with_network(data, config, host, monitor);
  for (const SuspectLabel& suspect : findings.suspects)
    result.suspects.push_back(as_problem(suspect, findings, data.class_names));
  for (const SimilarPair& pair : findings.near_duplicates)
    result.near_duplicates.push_back(as_problem(pair, findings));
  if (!config.report) return result;
  const PixelRules rules = {
      .range = options.pixel_range ? options.pixel_range : infer_pixel_range(data, options.bands).range,
      .bands = options.bands};
  write_output(*config.report, kReport, findings_page(contents.origin, findings, data.class_names, rules));
  return result;
}

}  // namespace resnet
