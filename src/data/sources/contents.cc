#include "data/sources/contents.h"

#include <algorithm>
#include <utility>

#include "core/error.h"
#include "core/notice.h"
#include "data/classes.h"
#include "data/sources/readers.h"

namespace resnet {
namespace {

/// Says which flags this kind of data gave no use for.
void note_unused_options(const DataRequest& request, const Contents& contents) {
  const DataConfig& config = request.options.config;
  if (config.validation_fraction.value_or(0) > 0 && contents.provenance.validation_fraction == 0 &&
      !contents.validates_on_test && !request.for_evaluation())
    notice(
        "--validation_fraction has no effect: it applies only to data with no validation "
        "split");
  const bool describes_list = is_given(config.path_column) || is_given(config.label_column) ||
                              is_given(config.split_column) || is_given(config.image_dir);
  if (config.group_column.value_or("none") != "none" && !contents.has_list && !request.for_evaluation())
    fail_usage(
        "--group_column names a column of a list, and {} is read without one; give it with --train_csv",
        contents.origin);
  if (describes_list && !contents.has_list && !request.for_evaluation())
    notice("--image_dir and the flags for columns have no effect: they apply only to lists");
  if (is_given(config.label_separator) && !request.options.reads_class_sets())
    notice("--label_separator has no effect without --task multilabel");
  if (config.label_offset && !contents.provenance.label_offset)
    notice(
        "--label_offset has no effect: it applies only to TFRecords, and to lists that number the lines of a "
        "labels file");
}

// Single classes also do for a task that takes sets of them.
void require_kind_of_task(const Contents& contents, TargetKind wanted) {
  for (const Split split : kSplits) {
    const DataSplit& examples = contents.dataset[split];
    const TargetKind found = examples.targets.kind();
    if (examples.empty() || found == wanted) continue;
    if (!are_classes(wanted))
      fail("{}: has only classes for its labels; this --task reads image files, in folders or with a list",
           contents.origin);
    if (found == TargetKind::ClassSet)
      fail("{}: its images may have several labels each, which needs --task multilabel", contents.origin);
  }
}

}  // namespace

void add_problems(Contents& contents, const DataRequest& request, Split split,
                  std::vector<Problem> problems) {
  for (Problem& problem : problems) {
    if (request.is_unused_test(split)) problem.fatal = false;
    contents.problems.push_back(std::move(problem));
  }
}

std::optional<int> label_offset_for(const DataRequest& request, const std::set<int64_t>& used,
                                    std::optional<int64_t> classes) {
  std::optional<int> offset = request.options.config.label_offset;
  if (!offset) offset = infer_label_offset(used, classes);
  return !offset && request.trained_on ? request.trained_on->label_offset : offset;
}

Contents open_contents(const DataRequest& request) {
  Contents contents = open_any_kind(request);
  contents.dataset.train.role = Split::Train;
  contents.dataset.validation.role = contents.validates_on_test ? Split::Test : Split::Validation;
  contents.dataset.test.role = Split::Test;
  note_unused_options(request, contents);
  require_kind_of_task(contents, request.options.target_kind);
  const std::optional<int> expected = request.options.config.num_label_classes;
  const std::vector<std::string>& names = contents.dataset.class_names;
  if (expected && *expected != std::ssize(names) && !request.for_evaluation())
    fail(
        "{}: has {} classes, but --num_label_classes is {}; leave the flag out, since classes come from the "
        "data",
        contents.origin, names.size(), *expected);
  return contents;
}

void restore_test_split(Contents& contents) {
  if (std::exchange(contents.validates_on_test, false))
    contents.dataset.test = std::exchange(contents.dataset.validation, {});
}

void refuse_fatal_problems(const Contents& contents) {
  const std::vector<Problem>& problems = contents.problems;
  const auto first = std::ranges::find_if(problems, &Problem::fatal);
  if (first != problems.end()) {
    const int64_t more = std::ranges::count_if(problems, &Problem::fatal) - 1;
    fail("{}: {}{}", first->file, first->message,
         more > 0 ? fmt::format(" (`resnet check` lists {} more)", more) : "");
  }
  constexpr size_t kMostShown = 20;
  for (const Problem& problem : std::span(problems).first(std::min(problems.size(), kMostShown)))
    notice("{}: {}", problem.file, problem.message);
  if (problems.size() > kMostShown)
    notice("`resnet check` lists {} more problems.", problems.size() - kMostShown);
}

}  // namespace resnet
