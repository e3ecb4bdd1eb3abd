#include "train/run/default_folder.h"

#include "support/errors.h"

namespace resnet {
namespace {

TEST(DefaultFolder, TakesTheLastPartOfThePathThatNamesTheData) {
  for (const auto& [data, name] : {std::pair("gs://bucket/sets/birds/", "birds"),
                                   {"gs://birds/train", "birds"},
                                   {"/sets/birds/train_labels.csv", "birds"},
                                   {"/sets/.birds.tar.gz", "birds"},
                                   {"/sets/test_tubes", "test_tubes"},
                                   {"/sets/birds.v2", "birds.v2"},
                                   {"/", "data"}}) {
    TrainConfig config;
    config.data_dir = data;
    EXPECT_EQ(default_model_dir(config), std::string("runs/") + name) << data;
  }
}

}  // namespace
}  // namespace resnet
