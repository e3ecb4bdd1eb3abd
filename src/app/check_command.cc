#include <fmt/core.h>

#include <algorithm>

#include "app/commands.h"
#include "app/data_flags.h"
#include "app/data_progress.h"
#include "data/tools/audit.h"

namespace resnet {
namespace {

struct ClassCounts {
  explicit ClassCounts(const Dataset& data)
      : train(class_counts(data.train, std::ssize(data.class_names))),
        validation(class_counts(data.validation, std::ssize(data.class_names))) {}
  std::vector<int64_t> train, validation;
};

std::string audit_json(const Contents& contents) {
  const Dataset& data = contents.dataset;
  const ClassCounts counts(data);
  std::vector<std::string> classes, by_class, problems;
  for (size_t c = 0; c < data.class_names.size(); ++c) {
    classes.push_back(json_string(data.class_names[c]));
    by_class.push_back(JsonObject()
                           .text("class", data.class_names[c])
                           .integer("train", counts.train[c])
                           .integer("validation", counts.validation[c])
                           .str());
  }
  problems.reserve(contents.problems.size());
  for (const Problem& problem : contents.problems)
    problems.push_back(JsonObject()
                           .text("file", problem.file)
                           .text("kind", problem.kind)
                           .text("message", problem.message)
                           .str());
  return JsonObject()
      .integer("train", data.train.size())
      .integer("validation", data.validation.size())
      .raw("classes", json_array(classes))
      .raw("counts", json_array(by_class))
      .raw("problems", json_array(problems))
      .str();
}

void print_audit(const Contents& contents, int64_t unusable) {
  const Dataset& data = contents.dataset;
  const ClassCounts counts(data);
  print_line(fmt::format("{:>9} {:>10}  class", "train", "validation"));
  for (size_t c = 0; c < data.class_names.size(); ++c)
    print_line(
        fmt::format("{:9} {:10}  {}", counts.train[c], counts.validation[c], printable(data.class_names[c])));
  print_line(fmt::format("{:9} {:10}  in {} classes, from {}\n", data.train.size(), data.validation.size(),
                         data.class_names.size(), data.kind));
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
  DataFlags data;
  data.add_source_to(flags);
  add_bigtable_flags(flags, data.options.bigtable);
  flags.parse();
  data.apply(flags, invocation.custom_model);
  complete_bigtable(flags, data.options.bigtable);

  const Contents contents = audit_data(data.options, progress_bar("Checking", "images"));
  const int64_t unusable = std::ranges::count_if(contents.problems, &Problem::fatal);
  if (flags.json()) {
    print_line(audit_json(contents));
  } else {
    print_audit(contents, unusable);
  }
  return unusable > 0 ? 1 : 0;
}

}  // namespace resnet
