// `check`, `convert` and `calibrate`, through the public headers alone.
#include <atomic>
#include <cmath>
#include <sstream>

#include "resnet/calibrate.h"
#include "resnet/check.h"
#include "resnet/classifier.h"
#include "resnet/convert.h"
#include "resnet/train.h"
#include "support/errors.h"
#include "support/examples.h"
#include "support/files.h"

namespace resnet {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Field;

/// Asks to stop at the first report of progress.
struct Stopper : Observer {
  void on_progress(const ProgressReport& progress) override {
    activity = progress.activity;
    source.request_stop();
  }
  Controls controls() { return {.observers = {this}, .stop = source.get_token()}; }

  std::string activity;
  std::stop_source source;
};

struct Listener : Observer {
  void on_message(std::string_view line) override { lines.emplace_back(line); }
  void on_progress(const ProgressReport& progress) override { last = {progress.done, progress.total}; }

  std::vector<std::string> lines;
  std::pair<int64_t, int64_t> last;
};

Model grey_input(int train, int validation) {
  return {.input = [=](const InputContext&) {
    return Input{{"dark", "bright"}, grey_examples(train), grey_examples(validation)};
  }};
}

std::string grey_file(int value) { return "P5 8 8 255\n" + std::string(64, static_cast<char>(value)); }

std::string content_of(const std::string& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return content.str();
}

template <class Action>
std::string usage_error_of(const Action& action) {
  EXPECT_THROW(action(), UsageError);
  return error_of(action);
}

/// Three dark and two bright training images, one of which is damaged, and one of each for validation.
std::string write_photos(const TempDir& dir) {
  for (const int value : {10, 11, 12})
    dir.write("photos/train/dark/" + std::to_string(value) + ".pgm", grey_file(value));
  dir.write("photos/train/bright/200.pgm", grey_file(200));
  dir.write("photos/train/bright/cut.pgm", grey_file(201).substr(0, 20));
  dir.write("photos/val/dark/13.pgm", grey_file(13));
  dir.write("photos/val/bright/202.pgm", grey_file(202));
  return dir / "photos";
}

TEST(Check, ListsADamagedImageRatherThanThrowingAndPrintsNothing) {
  const TempDir dir;
  CheckConfig config;
  config.data_dir = write_photos(dir);
  config.bigtable_table = "unused";
  Listener listener;
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  const CheckResult result = check(config, {.observers = {&listener}});
  EXPECT_EQ(testing::internal::GetCapturedStdout() + testing::internal::GetCapturedStderr(), "");

  EXPECT_THAT(result.classes, ElementsAre("bright", "dark"));
  EXPECT_THAT(result.counts, ElementsAre(Field(&ImageCounts::train, 2), Field(&ImageCounts::train, 3)));
  EXPECT_EQ(result.total.validation, 2);
  EXPECT_EQ(std::ranges::count_if(result.problems, &Problem::fatal), 1);
  EXPECT_THAT(result.problems, Contains(Field(&Problem::file, dir / "photos/train/bright/cut.pgm")));
  EXPECT_THAT(listener.lines, Contains(HasSubstr("--bigtable_table has no effect")));
  EXPECT_THAT(listener.last, testing::Pair(7, 7));
}

TEST(Check, StopsWithoutReadingTheRest) {
  constexpr int kImages = 10'000;
  std::atomic<int> reads = 0;
  Examples examples = grey_examples(kImages);
  examples.read = [&reads, read = examples.read](int64_t index) {
    ++reads;
    return read(index);
  };
  CheckConfig config;
  config.custom.input = [&](const InputContext&) { return Input{{"dark", "bright"}, examples}; };
  config.loader_threads = 2;
  Stopper stopper;
  EXPECT_THROW(check(config, stopper.controls()), Stopped);
  EXPECT_EQ(stopper.activity, "Checking");
  EXPECT_LT(reads, kImages / 10);
}

TEST(Check, AConfigIsHeldToTheLimitsOfTheFlags) {
  CheckConfig config = {.custom = grey_input(4, 2)};
  config.validation_fraction = 2;
  EXPECT_THAT(usage_error_of([&] { check(config); }), HasSubstr("--validation_fraction must be at most"));
  EXPECT_THAT(usage_error_of([] { check({.report = "page.html"}); }),
              HasSubstr("name one with --pretrained"));
  EXPECT_THAT(usage_error_of([] { check({.pretrained = "a/b", .report = "1.jpg"}); }), HasSubstr(".html"));
}

TEST(Convert, NamesAndSkipsADamagedImageAndPrintsNothing) {
  const TempDir dir;
  ConvertConfig config = {.output_dir = dir / "shards"};
  config.data_dir = write_photos(dir);
  Listener listener;
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  const ConvertCounts counts = convert(config, {.observers = {&listener}});
  EXPECT_EQ(testing::internal::GetCapturedStdout() + testing::internal::GetCapturedStderr(), "");
  EXPECT_THAT(counts, testing::FieldsAre(4, 2, 0, 1));
  EXPECT_THAT(listener.lines, Contains(HasSubstr("cut.pgm")));
  EXPECT_THAT(listener.last, testing::Pair(7, 7));
}

TEST(Convert, AStoppedConversionGoesOnToTheSameShards) {
  const TempDir dir;
  ConvertConfig config = {.output_dir = dir / "stopped", .train_shards = 3, .custom = grey_input(30, 4)};
  Stopper stopper;
  EXPECT_THROW(convert(config, stopper.controls()), Stopped);
  EXPECT_EQ(stopper.activity, "Converting");
  EXPECT_TRUE(std::filesystem::exists(dir / "stopped/train-00000-of-00003"));
  EXPECT_FALSE(std::filesystem::exists(dir / "stopped/train-00001-of-00003"));

  EXPECT_EQ(convert(config).train, 30);
  config.output_dir = dir / "whole";
  convert(config);
  for (const auto& file : std::filesystem::directory_iterator(dir / "whole"))
    EXPECT_EQ(content_of(dir / ("stopped/" + file.path().filename().string())), content_of(file.path()));
}

TEST(Convert, AConfigIsHeldToTheLimitsOfTheFlags) {
  const TempDir dir;
  const Model input = grey_input(4, 2);
  EXPECT_THAT(usage_error_of([&] { convert({.custom = input}); }), HasSubstr("--output_dir is required"));
  EXPECT_THAT(usage_error_of([&] { convert({.output_dir = "", .custom = input}); }),
              HasSubstr("--output_dir is empty"));
  EXPECT_THAT(
      usage_error_of([&] { convert({.output_dir = dir / "out", .train_shards = 0, .custom = input}); }),
      HasSubstr("--train_shards must be at least 1"));
  EXPECT_FALSE(std::filesystem::exists(dir / "out"));
}

TEST(Calibrate, ChangesTheCheckpointOnlyWhenItSucceedsAndCanBeUndone) {
  const TempDir dir;
  TrainConfig training = tiny_run(dir.path());
  training.custom = grey_input(64, 40);
  const std::string path = train(training).checkpoint_path;
  const std::string trained = content_of(path);
  const CalibrateConfig config = {
      .model_dir = dir.path(), .recall = {{"bright", 0.9}}, .unknown = 0.1, .custom = training.custom};
  Stopper stopper;
  EXPECT_THROW(calibrate(config, stopper.controls()), Stopped);
  EXPECT_EQ(content_of(path), trained);

  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  const CalibrationResult result = calibrate(config);
  EXPECT_EQ(testing::internal::GetCapturedStdout() + testing::internal::GetCapturedStderr(), "");
  EXPECT_EQ(result.path, path);
  EXPECT_THAT(result.calibration.thresholds, ElementsAre(Field(&Threshold::index, 1)));
  EXPECT_GE(result.scores.at(0).after.classes.at(1).recall(), 0.9);
  EXPECT_TRUE(Classifier(path).detects_unknown());

  EXPECT_THAT(usage_error_of([&] { undo_calibration(config); }), HasSubstr("give it alone"));
  EXPECT_EQ(undo_calibration({.model_dir = dir.path()}), path);
  EXPECT_EQ(content_of(path), trained);
  EXPECT_FALSE(Classifier(path).detects_unknown());
}

TEST(Calibrate, AConfigIsHeldToTheLimitsOfTheFlags) {
  const auto error_with = [](const CalibrateConfig& config) {
    return usage_error_of([&] { calibrate(config); });
  };
  EXPECT_THAT(error_with({}), HasSubstr("--model_dir is required"));
  EXPECT_THAT(error_with({.model_dir = "run", .unknown = 0.6}), HasSubstr("--unknown must be at most 0.5"));
  EXPECT_THAT(error_with({.model_dir = "run", .recall = {{"rust", 95}}}), HasSubstr("not 'rust=95'"));
  EXPECT_THAT(error_with({.model_dir = "run", .precision = {{"rust", NAN}}}), HasSubstr("--precision takes"));
  EXPECT_THAT(usage_error_of([] { undo_calibration({}); }), HasSubstr("--model_dir is required"));
}

}  // namespace
}  // namespace resnet
