#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "app/cli/console_observer.h"
#include "app/cli/data_progress.h"
#include "app/commands/check_findings.h"
#include "app/commands/commands.h"
#include "core/error.h"
#include "data/tools/audit.h"
#include "inspect/audit/page.h"
#include "io/file.h"
#include "report/html.h"
#include "settings/table.h"

namespace resnet {
namespace {

struct ClassCounts {
  explicit ClassCounts(const Dataset& data)
      : train(class_counts(data.train, std::ssize(data.class_names))),
        validation(class_counts(data.validation, std::ssize(data.class_names))),
        test(class_counts(data.test, std::ssize(data.class_names))) {}
  std::vector<int64_t> train, validation, test;
};

OrderedJson audit_json(const Contents& contents, const Findings& findings) {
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
  add_findings(problems, findings, data.class_names);
  return {{"train", data.train.size()},    {"validation", data.validation.size()}, {"test", data.test.size()},
          {"unlabelled", data.unlabelled}, {"classes", data.class_names},          {"counts", by_class},
          {"problems", problems}};
}

void print_audit(const Contents& contents, const Findings& findings, int64_t unusable) {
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
  print_findings(findings, data.class_names);
  const size_t problems =
      contents.problems.size() + findings.suspects.size() + findings.near_duplicates.size();
  print_line(problems == 0 ? "No problems found."
                           : fmt::format("Errors: {}. Warnings: {}.", unusable, problems - unusable));
}

}  // namespace

int run_check(Invocation& invocation) {
  Flags& flags = invocation.flags;
  AuditRequest request;
  DataConfig& config = request.data;
  std::string report;
  add_source_settings(flags, config);
  flags.heading("Wrong labels and near-duplicates");
  flags.add("pretrained", request.pretrained, "A network to find them with, such as facebook/dinov2-small.")
      .prominent();
  flags.add("report", report, "Write an HTML page that shows them.").path().prominent();
  flags.add("dtype", request.dtype,
            "auto, fp32, bf16 or fp16: the type that the network runs in. auto is bf16 where that is faster, "
            "and else fp32.");
  add_device_settings(flags, request.device);
  flags.parse();
  if (!report.empty() && request.pretrained.empty())
    fail_usage("--report shows what a network finds; name one with --pretrained");
  // Else `--report photos/*.jpg` would overwrite a photo.
  if (!report.empty() && !report.ends_with(".html"))
    fail_usage("--report takes the name of an .html file to write, not '{}'", report);
  if (!report.empty()) require_writable_report(report);
  const ContextScope scope(console_context(config.cache_dir));

  const DataOptions options = invocation.data_options(config);
  const Contents contents =
      audit_data(options, progress_bar("Checking", "images"), config.loader_threads.value_or(0));
  const int64_t unusable = std::ranges::count_if(contents.problems, &Problem::fatal);
  Findings findings;
  if (!request.pretrained.empty()) {
    ConsoleObserver console;
    findings = audit_with_network(contents.dataset, request, invocation.host({&console}));
  }
  if (!report.empty())
    write_file(report, findings_page(contents.origin, findings, contents.dataset.class_names,
                                     {.range = options.pixel_range}));
  if (flags.json()) {
    print_json(audit_json(contents, findings));
  } else {
    print_audit(contents, findings, unusable);
  }
  return unusable > 0 ? 1 : 0;
}

}  // namespace resnet
