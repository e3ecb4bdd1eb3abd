// What no command shows of the releases' files. tests/e2e/project/test_releases.py has the rest.
#include "checkpoint/checkpoint.h"
#include "io/file.h"
#include "settings/config_file.h"
#include "settings/table.h"
#include "support/errors.h"
#include "upgrade/checkpoint_metadata.h"
#include "upgrade/settings_file.h"

namespace resnet {
namespace {

using Metadata = std::map<std::string, std::string>;

constexpr const char* kReleases[] = {"tests/fixtures/fbede77", "tests/fixtures/0852c3e"};

StoredSettings settings_in(std::string_view text) {
  TrainConfig config;
  SettingList list = settings_of(config);
  return read_config(parse_config(text), list);
}

TEST(StoredSettings, ARunsFileHoldsWhatItsCheckpointDoes) {
  const std::vector<std::string> files = match_paths("tests/fixtures/*/stopped_*/settings.yaml");
  ASSERT_FALSE(files.empty());
  for (const std::string& file : files) {
    const Checkpoint checkpoint = read_checkpoint(join_path(parent_path(file), "model-12.safetensors"));
    const StoredSettings settings = settings_in(read_file(file));
    EXPECT_EQ(settings.values, checkpoint.settings) << file;
    EXPECT_EQ(settings.derived, checkpoint.derived_settings) << file;
  }
}

TEST(StoredSettings, ASpeedrunGoesOnAtItsOneSize) {
  const auto upgraded = [](const std::string& recipe) {
    return upgrade_checkpoint_metadata({{"resnet_format_version", "3"},
                                        {"settings", R"({"image_size": "32", "recipe": ")" + recipe + "\"}"},
                                        {"derived_settings", "[]"},
                                        {"preprocessing", R"({"version": 2})"},
                                        {"progress", R"({"step": "2"})"}});
  };
  EXPECT_THAT(upgraded("speedrun").at("settings"), HasSubstr(R"("progressive_sizes":"32")"));
  EXPECT_EQ(upgraded("speedrun").at("derived_settings"), R"(["progressive_sizes"])");
  EXPECT_EQ(upgraded("fast").at("derived_settings"), "[]");
}

TEST(StoredSettings, APathKeepsItsBytes) {
  for (const std::string release : kReleases) {
    const auto data_dir = [&](const char* run) {
      return settings_in(read_file(release + run + "/settings.yaml")).values.at("data_dir");
    };
    EXPECT_EQ(data_dir("/punctuation"), R"(/tmp/resnet-fixtures/it's "[a]": *#1 \new \x41 é日)");
    EXPECT_EQ(data_dir("/stray_bytes"), "/tmp/resnet-fixtures/caf\xE9\t\\x41 \"");
  }
}

TEST(StoredSettings, TheFirstReleasesBareWordsAreTextAndLaterEditsAreYaml) {
  const std::string file = "label_column: NULL\nfreeze: [stem]  # mine\nseed: null\n";
  EXPECT_EQ(settings_in(file + std::string(kSettingsSignature)).values,
            (Metadata{{"label_column", "NULL"}, {"freeze", "stem"}}));
  EXPECT_EQ(upgrade_settings_file(file), file);
}

TEST(StoredProgress, TheFirstReleasesBestTop1IsItsBestScore) {
  const Checkpoint run = read_checkpoint("tests/fixtures/fbede77/finished/model-24.safetensors");
  EXPECT_EQ(run.progress.at("best_metric"), "top1");
  EXPECT_EQ(run.progress.at("best_score"), run.progress.at("evaluated_top1"));
  EXPECT_EQ(run.progress.at("evaluated_score"), run.progress.at("evaluated_top1"));
}

TEST(StoredMetadata, AServingFilesSettingsBecomeItsFacts) {
  const auto upgraded = [](const char* step, const char* settings) {
    return upgrade_checkpoint_metadata({{"resnet_format_version", "1"},
                                        {"step", step},
                                        {"preprocessing", R"({"version":1})"},
                                        {"progress", "{}"},
                                        {"settings", settings}});
  };
  const Metadata synthetic = upgraded("9", R"({"use_synthetic_data":"true"})");
  EXPECT_EQ(synthetic.at("synthetic"), "true");
  EXPECT_EQ(synthetic.at("settings"), "{}");
  EXPECT_EQ(synthetic.at("horizontal_flip"), "false");
  EXPECT_EQ(upgraded("0", "{}").at("horizontal_flip"), "true");  // published weights
  EXPECT_EQ(upgrade_checkpoint_metadata(synthetic), synthetic);
  EXPECT_THAT(error_of([&] { upgraded("9", "[[[[[[[]]]]]]]"); }), HasSubstr("nested too deeply"));
}

}  // namespace
}  // namespace resnet
