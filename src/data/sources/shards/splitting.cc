#include "data/sources/shards/splitting.h"

#include <algorithm>
#include <set>
#include <utility>

#include "core/error.h"
#include "core/notice.h"
#include "core/random.h"

namespace resnet {
namespace {

class SelectedSource : public Source {
 public:
  SelectedSource(std::shared_ptr<const Source> all, std::vector<int64_t> indices)
      : all_(std::move(all)), indices_(std::move(indices)) {}

  Example read(int64_t index) const override { return all_->read(indices_.at(index)); }
  std::string name(int64_t index) const override { return all_->name(indices_.at(index)); }
  void prefetch(int64_t index) const override { all_->prefetch(indices_.at(index)); }

 private:
  std::shared_ptr<const Source> all_;
  std::vector<int64_t> indices_;
};

DataSplit select_examples(const DataSplit& all, FunctionRef<bool(int64_t index)> wanted) {
  DataSplit part = {.remote_bytes = all.remote_bytes};
  std::vector<int64_t> indices;
  for (int64_t i = 0; i < all.size(); ++i) {
    if (!wanted(i)) continue;
    indices.push_back(i);
    part.labels.push_back(all.labels[i]);
    part.keys.push_back(all.keys[i]);
  }
  part.source = std::make_shared<SelectedSource>(all.source, std::move(indices));
  part.fingerprint = split_fingerprint(part.labels, part.keys);
  return part;
}

/// The same rule as for class folders, so that an image keeps its side however the data is packed.
bool is_held_out(uint64_t key, double fraction) {
  return key != 0 && Random({hash_name("hold-out"), key}).uniform() < fraction;
}

DataSplit held_out_part(const DataSplit& all, double fraction) {
  return select_examples(all, [&](int64_t i) { return is_held_out(all.keys[i], fraction); });
}

void hold_out_for_training(const DataRequest& request, const DataSplit& all, Contents& contents) {
  constexpr double kDefaultFraction = 0.1;
  const double fraction = request.options.validation_fraction.value_or(kDefaultFraction);
  Dataset& dataset = contents.dataset;
  dataset.train = select_examples(all, [&](int64_t i) { return !is_held_out(all.keys[i], fraction); });
  dataset.validation = held_out_part(all, fraction);
  contents.provenance.validation_fraction = fraction;
  contents.provenance.sample.clear();
  for (const uint64_t key : dataset.train.keys) {
    if (key != 0) contents.provenance.add_to_sample(key);
  }
  if (fraction > 0)
    notice("{}: has no validation split, so {} of its {} images are held out (--validation_fraction {})",
           contents.origin, dataset.validation.size(), all.size(), fraction);
}

DataSplit choose_for_evaluation(const DataRequest& request, DataSplit all, const std::string& origin) {
  const Provenance trained_on = request.trained_on.value_or(Provenance{});
  std::set<uint64_t> seen;
  for (const uint64_t key : all.keys) {
    if (std::ranges::binary_search(trained_on.sample, key)) seen.insert(key);
  }
  const bool is_training_data = seen.size() > trained_on.sample.size() / 2;
  const double fraction =
      request.options.validation_fraction.value_or(is_training_data ? trained_on.validation_fraction : 0);
  if (!seen.empty() && (fraction == 0 || fraction > trained_on.validation_fraction))
    notice("{}: the model was trained on some of the images scored, so its score will flatter it", origin);
  if (fraction == 0) return all;
  DataSplit held = held_out_part(all, fraction);
  if (held.empty())
    fail("{}: none of its {} images falls in the hold-out of {}; score other data", origin, all.size(),
         fraction);
  notice(
      "{}: scoring the {} of its {} images that are held out from training (--validation_fraction 0 scores "
      "all)",
      origin, held.size(), all.size());
  return held;
}

}  // namespace

int64_t remove_label(DataSplit& split, int32_t label) {
  const int64_t count = std::ranges::count(split.labels, label);
  if (count > 0) split = select_examples(split, [&](int64_t i) { return split.labels[i] != label; });
  return count;
}

void hold_out(const DataRequest& request, Contents& contents) {
  DataSplit all = std::exchange(contents.dataset.train, {});
  if (!request.for_evaluation()) {
    hold_out_for_training(request, all, contents);
  } else if (request.scored != Split::Test) {
    contents.dataset.validation = choose_for_evaluation(request, std::move(all), contents.origin);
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
  test.fingerprint = split_fingerprint(test.labels, test.keys);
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
