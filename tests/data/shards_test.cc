#include "core/context.h"
#include "data/sources/readers.h"
#include "formats/image_record.h"
#include "formats/tfrecord.h"
#include "support/errors.h"
#include "support/files.h"

namespace resnet {
namespace {

using testing::ElementsAre;

std::vector<int32_t> classes_in(const DataSplit& split) {
  std::vector<int32_t> classes;
  for (int64_t index = 0; index < split.size(); ++index)
    std::ranges::copy(split.classes_of(index), std::back_inserter(classes));
  return classes;
}

class Shards : public testing::Test {
 protected:
  /// Each record's image is the split's name and its label.
  void write(const std::string& split, const std::vector<int>& labels) {
    std::string shard;
    for (const int label : labels)
      shard += frame_record(serialize_image_record({split + std::to_string(label), label}, 1, 1));
    folder_.write(split + "-0", shard);
  }

  Contents open(DataRequest request = {}) {
    request.options.data_dir = folder_.path();
    return open_any_kind(request);
  }

 private:
  TempDir folder_;
  TempDir cache_;
  ContextScope scope_{{.cache_dir = cache_.path()}};
};

TEST_F(Shards, ATestSplitAddsNoClassAndItsFaultsAreFatalOnlyWhenItIsScored) {
  write("train", {1, 2, 3});
  write("validation", {3, 1});
  write("test", {2, 0, -1, 4, 3});
  const Contents training = open();
  EXPECT_THAT(training.dataset.class_names, ElementsAre("0", "1", "2"));
  EXPECT_THAT(classes_in(training.dataset.test), ElementsAre(1, 2));
  EXPECT_EQ(training.dataset.test.source->read(1).file, "test3");
  EXPECT_EQ(training.dataset.unlabelled, 1);
  EXPECT_FALSE(training.validates_on_test);
  EXPECT_FALSE(training.problems.at(0).fatal);

  DataRequest request = {.model_classes = &training.dataset.class_names, .trained_on = training.provenance};
  EXPECT_TRUE(open(request).problems.empty());
  request.scored = Split::Test;
  EXPECT_THAT(classes_in(open(request).dataset.test), ElementsAre(1, 2));
  EXPECT_TRUE(open(request).problems.at(0).fatal);
}

TEST_F(Shards, KeysAreTheSameFromTheShardsAndFromTheCachedIndex) {
  write("train", {0, 1});
  for (int start = 0; start < 2; ++start)
    EXPECT_THAT(open().dataset.train.keys, ElementsAre(content_key("train0"), content_key("train1")));
}

TEST_F(Shards, TheTestSplitValidatesOnlyIfNoOtherDoes) {
  write("train", {0, 1});
  write("test", {0});
  EXPECT_TRUE(open().validates_on_test);
  write("dev.tfrecord", {1, 1});
  EXPECT_THAT(classes_in(open().dataset.validation), ElementsAre(1, 1));
}

}  // namespace
}  // namespace resnet
