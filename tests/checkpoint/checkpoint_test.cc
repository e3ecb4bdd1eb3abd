#include "checkpoint/checkpoint.h"

#include <cmath>

#include <fmt/format.h>

#include "checkpoint/model_dir.h"
#include "checkpoint/run_record.h"
#include "formats/safetensors.h"
#include "graph/serialize.h"
#include "io/file.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/notices.h"

namespace resnet {
namespace {

const Variable kWeight = {.name = "w", .type = {DType::F32, {2}}};
const Variable kSlot = {.name = "optimizer/w", .type = {DType::F32, {2}}, .role = Role::State};

CheckpointInfo tiny_info(int64_t step) {
  CheckpointInfo info = {.step = step, .classes = {"cat", "ñu"}, .preprocessing = cifar10_preprocessing()};
  Graph& graph = info.inference;
  graph.set_output("logits", graph.input("images", {DType::F32, {kBatch, 2}}) * graph.variable(kWeight));
  return info;
}

std::string save(const TempDir& dir, const CheckpointInfo& info, double weight = 1.5, double slot = 0) {
  std::string path = checkpoint_path(dir.path(), info.step);
  write_checkpoint(path, info, {kWeight, kSlot}, [&](const std::string& name) {
    return Tensor(DType::F32, {2}, {name == "w" ? weight : slot, -2});
  });
  return path;
}

TEST(Checkpoint, ReadsBackWhatWasWrittenEvenPathsThatAreNotUtf8) {
  const TempDir dir;
  CheckpointInfo info = tiny_info(7);
  info.settings = {{"data_dir", "/caf\xE9/\"x\""}, {"seed", "3"}};
  info.derived_settings = {"seed"};
  info.task = "another";
  info.scored_dtype = DType::BF16;
  info.symmetries = {.vertical_flip = true};
  info.synthetic = true;
  const Checkpoint read = read_checkpoint(save(dir, info));
  EXPECT_EQ(read.step, 7);
  EXPECT_EQ(read.classes, info.classes);
  EXPECT_EQ(read.settings, info.settings);
  EXPECT_EQ(read.derived_settings, info.derived_settings);
  EXPECT_EQ(read.task, "another");
  EXPECT_EQ(read.scored_dtype, DType::BF16);
  EXPECT_TRUE(read.symmetries.vertical_flip && read.synthetic);
  EXPECT_FALSE(read.symmetries.horizontal_flip || read.symmetries.quarter_turns || read.predict_takes_bytes);
  EXPECT_EQ(read.preprocessing, info.preprocessing);
  EXPECT_EQ(serialize(read.inference), serialize(info.inference));
  EXPECT_EQ(read.tensors.at("w").at(0), 1.5);
}

TEST(Checkpoint, NoCutAndNoFlippedBitGoesUnnoticed) {
  const TempDir dir;
  const std::string good = read_file(save(dir, tiny_info(1)));
  for (size_t place = 0; place < good.size(); ++place) {
    std::string flipped = good;
    flipped[place] = static_cast<char>(flipped[place] ^ (1 << place % 8));
    for (const std::string& bad : {flipped, good.substr(0, place)}) {
      const std::string path = dir.write("bad", bad);
      ASSERT_THAT(error_of([&] { read_checkpoint(path); }), HasSubstr(path)) << place;
    }
  }
}

TEST(Checkpoint, AValueThatIsNotFiniteIsNeverWritten) {
  const TempDir dir;
  const std::string path = save(dir, tiny_info(1));
  EXPECT_THAT(error_of([&] { save(dir, tiny_info(1), 1, INFINITY); }),
              HasSubstr("'optimizer/w' is not finite after step 1"));
  EXPECT_THAT(error_of([&] { save(dir, tiny_info(2), NAN); }), HasSubstr("'w' is not finite"));
  EXPECT_EQ(list_folder(dir.path()), std::vector<std::string>{"model-1.safetensors"});
  EXPECT_EQ(read_checkpoint(path).tensors.at("w").at(0), 1.5);
}

TEST(Checkpoint, TheHashCoversTheWeightsAndNotTheOptimiser) {
  const TempDir dir;
  const auto hash = [&](double weight, double slot) {
    return weights_sha256(read_checkpoint(save(dir, tiny_info(1), weight, slot)));
  };
  EXPECT_EQ(hash(1, 2), hash(1, 3));
  EXPECT_NE(hash(1, 2), hash(2, 2));
}

TEST(ModelDir, ADamagedNewestCheckpointGivesWayOnlyForResuming) {
  const TempDir dir;
  save(dir, tiny_info(9));
  dir.write("model-10.safetensors", "cut");
  dir.write("model-011.safetensors", "not our name");
  const Notices notices;
  EXPECT_THAT(error_of([&] { open_checkpoint(dir.path()); }), HasSubstr("--checkpoint one of: 9, 10"));
  EXPECT_EQ(newest_checkpoint(dir.path()).value().step, 9);
  EXPECT_THAT(fmt::to_string(fmt::join(notices.lines(), "\n")),
              testing::AllOf(HasSubstr("model-10.safetensors"), HasSubstr("Falling back to step 9")));
  remove_file(checkpoint_path(dir.path(), 9));
  EXPECT_THAT(error_of([&] { newest_checkpoint(dir.path()); }), HasSubstr("no earlier checkpoint"));
}

TEST(ModelDir, ANewerFormatIsRefusedRatherThanPassedOver) {
  const TempDir dir;
  save(dir, tiny_info(1));
  write_safetensors(checkpoint_path(dir.path(), 2), {{"resnet_format_version", "5"}}, {}, {});
  EXPECT_THAT(error_of([&] { open_checkpoint(dir.path()); }), HasSubstr("has format version 5"));
}

TEST(ModelDir, TheNewestCheckpointPointsAtTheBestAndTheScored) {
  const TempDir dir;
  for (int64_t step : {2, 4}) save(dir, tiny_info(step));
  EXPECT_THAT(error_of([&] { open_checkpoint(dir.path(), "best"); }), HasSubstr("none is the best"));
  CheckpointInfo newest = tiny_info(10);
  newest.progress = {{kBestStepKey, "2"}, {kModelStepKey, "4"}};
  save(dir, newest);
  for (const auto& [which, step] : {std::pair("best", 2), {"", 4}, {"last", 10}, {"4", 4}}) {
    EXPECT_EQ(open_checkpoint(dir.path(), which).step, step) << which;
  }
  EXPECT_THAT(error_of([&] { open_checkpoint(dir.path(), "3"); }), HasSubstr("one of: 2, 4, 10"));
  EXPECT_THROW(open_checkpoint(dir.path(), "4x"), UsageError);
}

TEST(RunRecord, ADeclaredModelHoldsUntilALaterStepIsSavedAndIsKeptAfterThat) {
  const TempDir dir;
  for (int64_t step : {2, 4}) save(dir, tiny_info(step));
  declare_model(dir.path(), 2);
  EXPECT_EQ(open_checkpoint(dir.path()).step, 2);
  save(dir, tiny_info(6));
  EXPECT_EQ(open_checkpoint(dir.path()).step, 6);
  declare_model(dir.path(), 6);
  EXPECT_THAT(kept_steps(dir.path()), testing::ElementsAre(2, 6));
}

TEST(RunRecord, NoOtherStepStandsInForAModelThatIsGone) {
  const TempDir dir;
  for (int64_t step : {2, 4}) save(dir, tiny_info(step));
  declare_model(dir.path(), 2);
  remove_file(checkpoint_path(dir.path(), 2));
  EXPECT_THAT(error_of([&] { open_checkpoint(dir.path()); }), HasSubstr("no checkpoint of step 2"));
}

TEST(RunRecord, ANewCheckpointDoesNotInheritWhatWasSaidOfALostOne) {
  const TempDir dir;
  for (int64_t step : {2, 4}) save(dir, tiny_info(step));
  declare_model(dir.path(), 4);
  declare_model(dir.path(), 2);
  remove_file(checkpoint_path(dir.path(), 4));
  forget_lost_steps(dir.path());
  save(dir, tiny_info(4));
  EXPECT_EQ(open_checkpoint(dir.path()).step, 4);
  EXPECT_THAT(kept_steps(dir.path()), testing::ElementsAre(2));
}

TEST(RunRecord, WithoutOneTheHeadersTellWhatIsKept) {
  const TempDir dir;
  for (int64_t step : {0, 1, 3}) save(dir, tiny_info(step));
  CheckpointInfo calibrated = tiny_info(2), fell_back = tiny_info(4), longer = tiny_info(5);
  calibrated.calibration.temperature = 2;
  fell_back.progress = {{kFinishedKey, "true"}, {kModelStepKey, "0"}};
  longer.progress = {{"kept_steps", "3"}};
  for (const CheckpointInfo& info : {calibrated, fell_back, longer}) save(dir, info);
  EXPECT_THAT(kept_steps(dir.path()), testing::ElementsAre(0, 2, 3));
}

}  // namespace
}  // namespace resnet
