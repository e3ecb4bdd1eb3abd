#include "data/sources/shards/splitting.h"

#include <algorithm>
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

}  // namespace

int64_t remove_label(DataSplit& split, int32_t label) {
  const int64_t count = std::ranges::count(split.labels, label);
  if (count > 0) split = select_examples(split, [&](int64_t i) { return split.labels[i] != label; });
  return count;
}

void hold_out(const DataRequest& request, Contents& contents) {
  Dataset& dataset = contents.dataset;
  const DataSplit all = std::exchange(dataset.train, {});
  if (request.for_evaluation() && request.scored == Split::Test) return;
  const std::vector<bool> held = request.for_evaluation()
                                     ? choose_for_evaluation(request, all.keys, contents.origin)
                                     : hold_out_for_training(request, all.keys, contents);
  dataset.validation = select_examples(all, [&](int64_t i) { return held[i]; });
  if (request.for_evaluation()) return;
  dataset.train = select_examples(all, [&](int64_t i) { return !held[i]; });
  contents.provenance.sample.clear();
  for (const uint64_t key : dataset.train.keys) {
    if (key != 0) contents.provenance.add_to_sample(key);
  }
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
  const auto unknown = std::ranges::find(test.labels, kUnknownClass);
  if (unknown == test.labels.end()) return;
  const std::string first = test.name(unknown - test.labels.begin());
  const int64_t count = remove_label(test, kUnknownClass);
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
