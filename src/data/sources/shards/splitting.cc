#include "data/sources/shards/splitting.h"

#include <utility>

#include "core/error.h"
#include "core/notice.h"
#include "data/sources/hold_out.h"

namespace resnet {
namespace {

DataSplit select_examples(const DataSplit& all, FunctionRef<bool(int64_t index)> wanted) {
  std::vector<int64_t> indices;
  for (int64_t i = 0; i < all.size(); ++i) {
    if (wanted(i)) indices.push_back(i);
  }
  return subset(all, indices);
}

std::optional<int64_t> first_missing(const Targets& targets, Missing why) {
  for (int64_t i = 0; i < targets.size(); ++i) {
    if (targets.missing(i) == why) return i;
  }
  return std::nullopt;
}

}  // namespace

int64_t remove_examples(DataSplit& split, Missing why) {
  if (!first_missing(split.targets, why)) return 0;
  const int64_t before = split.size();
  split = select_examples(split, [&](int64_t i) { return split.targets.missing(i) != why; });
  return before - split.size();
}

void hold_out(const DataRequest& request, Contents& contents) {
  Dataset& dataset = contents.dataset;
  const DataSplit all = std::exchange(dataset.train, {});
  if (request.for_evaluation() && request.scored == Split::Test) return;
  const std::vector<bool> held = request.for_evaluation()
                                     ? choose_for_evaluation(request, all.keys, all.keys, contents.origin)
                                     : hold_out_for_training(request, all.keys, contents);
  dataset.validation = select_examples(all, [&](int64_t i) { return held[i]; });
  if (request.for_evaluation()) return;
  dataset.train = select_examples(all, [&](int64_t i) { return !held[i]; });
}

void add_test_split(const DataRequest& request, Contents& contents, FunctionRef<DataSplit()> read) {
  const bool is_scored = request.for_evaluation() && request.scored == Split::Test;
  if (request.for_evaluation() && !is_scored) return;
  DataSplit& test = contents.dataset.test;
  try {
    test = read();
  } catch (const Error& error) {
    if (is_scored) throw;
    contents.problems.push_back({contents.origin, "unreadable_test_split",
                                 fmt::format("its test split is left out: {}", error.what())});
    return;
  }
  test.fingerprint = fingerprint_of(test, test.keys);
  const std::optional<int64_t> unknown = first_missing(test.targets, Missing::UnknownClass);
  if (!unknown) return;
  const std::string first = test.name(*unknown);
  const int64_t count = remove_examples(test, Missing::UnknownClass);
  contents.problems.push_back(
      {first, "label_out_of_range",
       fmt::format(
           "it is the first of {} test images whose label is none of the classes, and which cannot be "
           "scored; correct their labels",
           count),
       /*fatal=*/is_scored});
}

void note_unlabelled(const Contents& contents) {
  if (contents.dataset.unlabelled > 0)
    notice("{}: passed over {} images that have no label", contents.origin, contents.dataset.unlabelled);
}

}  // namespace resnet
