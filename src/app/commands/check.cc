#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "app/cli/data_progress.h"
#include "app/commands/commands.h"
#include "data/tools/audit.h"
#include "train/config/table.h"

namespace resnet {
namespace {

struct ClassCounts {
  explicit ClassCounts(const Dataset& data)
      : train(class_counts(data.train, std::ssize(data.class_names))),
        validation(class_counts(data.validation, std::ssize(data.class_names))),
        test(class_counts(data.test, std::ssize(data.class_names))) {}
  std::vector<int64_t> train, validation, test;
};

OrderedJson audit_json(const Contents& contents) {
  const Dataset& data = contents.dataset;
  const ClassCounts counts(data);
  OrderedJson by_class = OrderedJson::array(), problems = OrderedJson::array();
  for (size_t c = 0; c < data.class_names.size(); ++c)
    by_class.push_back({{"class", data.class_names[c]},
                        {"train", counts.train[c]},
                        {"validation", counts.validation[c]},
                        {"test", counts.test[c]}});
  for (const Problem& problem : contents.problems)
    problems.push_back({{"file", problem.file}, {"kind", problem.kind}, {"message", problem.message}});
  return {{"train", data.train.size()},    {"validation", data.validation.size()}, {"test", data.test.size()},
          {"unlabelled", data.unlabelled}, {"classes", data.class_names},          {"counts", by_class},
          {"problems", problems}};
}

void print_audit(const Contents& contents, int64_t unusable) {
  const Dataset& data = contents.dataset;
  const ClassCounts counts(data);
  const auto print_row = [&](const auto& train, const auto& validation, const auto& test,
                             const std::string& text) {
    const std::string test_cell = data.test.empty() ? "" : fmt::format(" {:>8}", test);
    print_line(fmt::format("{:>9} {:>10}{}  {}", train, validation, test_cell, text));
  };
  print_row("train", "validation", "test", "class");
  for (size_t c = 0; c < data.class_names.size(); ++c)
    print_row(counts.train[c], counts.validation[c], counts.test[c], printable(data.class_names[c]));
  print_row(data.train.size(), data.validation.size(), data.test.size(),
            fmt::format("in {} classes, from {}\n", data.class_names.size(), data.kind));
  for (const Problem& problem : contents.problems)
    print_line(printable(
        fmt::format("{}: {}: {}", problem.fatal ? "error" : "warning", problem.file, problem.message)));
  print_line(contents.problems.empty() ? "No problems found."
                                       : fmt::format("Errors: {}. Warnings: {}.", unusable,
                                                     std::ssize(contents.problems) - unusable));
}

}  // namespace

int run_check(Invocation& invocation) {
  Flags& flags = invocation.flags;
  DataConfig config;
  add_source_settings(flags, config);
  flags.parse();
  const ContextScope scope(console_context(config.cache_dir));

  const Contents contents = audit_data(invocation.data_options(config), progress_bar("Checking", "images"),
                                       config.loader_threads.value_or(0));
  const int64_t unusable = std::ranges::count_if(contents.problems, &Problem::fatal);
  if (flags.json()) {
    print_json(audit_json(contents));
  } else {
    print_audit(contents, unusable);
  }
  return unusable > 0 ? 1 : 0;
}

}  // namespace resnet
