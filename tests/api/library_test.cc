#include <unistd.h>

#include <future>

#include "checkpoint/model_dir.h"
#include "image/codecs/decode.h"
#include "resnet/classifier.h"
#include "resnet/train.h"
#include "runtime/device.h"
#include "support/errors.h"
#include "support/examples.h"
#include "support/files.h"

namespace resnet {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Not;

struct Messages : Observer {
  void on_message(std::string_view line) override { lines.emplace_back(line); }
  std::vector<std::string> lines;
};

std::string weights_of(const std::string& model_dir) { return weights_sha256(open_checkpoint(model_dir)); }

std::vector<std::string> environment_now() {
  std::vector<std::string> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) variables.emplace_back(*variable);
  return variables;
}

std::string grey_jpeg(uint8_t value) {
  Image image({8, 8, 1});
  for (int y = 0; y < 8; ++y) std::fill_n(image.row(y), 8, value);
  return encode_jpeg(image, 95);
}

std::stop_token requested_stop() {
  const std::stop_source source;
  source.request_stop();
  return source.get_token();
}

Value squared_error(Value logits, Value targets) {
  return reduce_sum((logits - targets) * (logits - targets), {1});
}

TEST(Library, TrainsEvaluatesExportsAndPredictsWithoutATrace) {
  const TempDir dir;
  TrainConfig config = tiny_run(dir / "run");
  config.cache_dir = dir / "cache";
  const std::vector<std::string> environment = environment_now();
  testing::internal::CaptureStdout();
  testing::internal::CaptureStderr();
  const TrainResult result = train(config);
  const Evaluation scores = evaluate({.model_dir = dir / "run", .custom = config.custom});
  const std::string exported = export_model({.model_dir = dir / "run", .export_dir = dir / "export"});
  const std::vector<Prediction> answer = Classifier(exported).classify(grey_jpeg(180));
  EXPECT_EQ(testing::internal::GetCapturedStdout() + testing::internal::GetCapturedStderr(), "");
  EXPECT_EQ(environment_now(), environment);

  EXPECT_EQ(result.checkpoint_path, dir / "run/model-24.safetensors");
  EXPECT_EQ(result.report_path, dir / "run/report.html");
  EXPECT_EQ(result.evaluation.value().top1, 1);
  EXPECT_NEAR(scores.loss, result.evaluation.value().loss, 1e-6);
  EXPECT_EQ(scores.classes.at(1).name, "bright");
  EXPECT_EQ(scores.classes.at(1).recall(), 1);
  EXPECT_EQ(answer.at(0).label, "bright");
}

TEST(Library, RunsAtOnceShareNeitherMessagesNorResults) {
  const TempDir dir;
  const auto run = [&](const std::string& name, int64_t steps) {
    TrainConfig config = tiny_run(dir / name);
    config.train_steps = steps;
    config.threads = 1;
    Messages messages;
    train(config, {.observers = {&messages}});
    return messages.lines;
  };
  auto other = std::async(std::launch::async, run, "b", 31);
  const std::vector<std::string> own = run("a", 23);
  EXPECT_THAT(own, testing::AllOf(Contains(HasSubstr("23 steps")), Not(Contains(HasSubstr("31 steps")))));
  EXPECT_THAT(other.get(),
              testing::AllOf(Contains(HasSubstr("31 steps")), Not(Contains(HasSubstr("23 steps")))));
  run("alone", 23);
  EXPECT_EQ(weights_of(dir / "a"), weights_of(dir / "alone"));
}

TEST(Library, AConfigIsHeldToTheLimitsOfTheFlags) {
  const TempDir dir;
  const auto error_with = [&](const std::function<void(TrainConfig&)>& change) {
    TrainConfig config = tiny_run(dir / "run");
    change(config);
    EXPECT_THROW(train(config), UsageError);
    return error_of([&] { train(config); });
  };
  EXPECT_THAT(error_with([](TrainConfig& c) { c.batch_size = 0; }),
              HasSubstr("--batch_size must be at least 1"));
  EXPECT_THAT(error_with([](TrainConfig& c) { c.optimizer = "sgd"; }), HasSubstr("--optimizer takes one of"));
  EXPECT_THAT(error_with([](TrainConfig& c) { c.learning_rate = NAN; }), HasSubstr("takes a number"));
  EXPECT_THAT(error_with([](TrainConfig& c) { c.dtype = DType::I32; }),
              HasSubstr("takes auto, fp32, bf16 or fp16"));
  EXPECT_THAT(error_with([](TrainConfig& c) { c = {}; }), HasSubstr("name the data"));
  EXPECT_THAT(error_with([](TrainConfig& c) { c.custom.defaults = {{"sead", "1"}}; }),
              HasSubstr("did you mean --seed"));
  EXPECT_FALSE(std::filesystem::exists(dir / "run"));
}

TEST(Library, ARunWithItsOwnLossGoesOnOnlyWithThatLoss) {
  const TempDir dir;
  TrainConfig stock = tiny_run(dir / "stock"), own = tiny_run(dir / "own");
  own.custom.name = "squares";
  own.custom.loss = squared_error;
  train(stock);
  train(own);
  EXPECT_NE(weights_of(dir / "own"), weights_of(dir / "stock"));
  std::swap(stock.model_dir, own.model_dir);
  EXPECT_THAT(error_of([&] { train(stock); }), HasSubstr("was trained with a loss of its own ('squares')"));
  EXPECT_THAT(error_of([&] { train(own); }), HasSubstr("was trained with the built-in loss"));
}

TEST(Library, AModelsOptionHidesASettingOfItsName) {
  const TempDir dir;
  TrainConfig config = tiny_run(dir / "run");
  std::string task = "my own";
  config.custom.options = {{"task", &task, ""}};
  train(config);
  EXPECT_EQ(open_checkpoint(dir / "run").settings.at("task"), "my own");
  task = "another";
  EXPECT_THAT(error_of([&] { train(config); }), HasSubstr("--task was my own and is now another"));
}

TEST(Library, WorkWithNoPartialResultThrowsWhenStopped) {
  const TempDir dir;
  const TrainConfig config = tiny_run(dir / "run");
  const Controls stopped = {.stop = requested_stop()};
  EXPECT_TRUE(train(config, stopped).stopped);
  EXPECT_FALSE(std::filesystem::exists(dir / "run"));
  train(config);
  EXPECT_THROW(evaluate({.model_dir = dir / "run", .custom = config.custom}, stopped), Stopped);
  EXPECT_THROW(export_model({.model_dir = dir / "run", .export_dir = dir / "export"}, stopped), Stopped);
  EXPECT_THROW(Classifier(dir / "run").classify_batch({"any"}, 1, stopped), Stopped);
}

TEST(Library, AHookHearsWhatAnObserverHearsAndMayEndOrFailTheRun) {
  using Heard = std::vector<std::tuple<Event::Kind, int64_t, double>>;
  struct Losses : Observer {
    void on_step(const StepReport& step) override {
      heard.emplace_back(Event::Kind::Step, step.step, step.loss);
    }
    void on_evaluation(const Evaluation& scores) override {
      heard.emplace_back(Event::Kind::Evaluation, scores.step, scores.loss);
    }
    Heard heard;
  } observer;
  const TempDir dir;
  TrainConfig config = tiny_run(dir / "ended");
  Heard hooked;
  config.custom.hooks = {[&](Event& event) {
    hooked.emplace_back(event.kind, event.step, event.values.at("loss"));
    event.stop = event.step == 11;
  }};
  const TrainResult result = train(config, {.observers = {&observer}});
  EXPECT_EQ(hooked, observer.heard);
  EXPECT_THAT(hooked.back(), testing::FieldsAre(Event::Kind::Evaluation, 11, result.evaluation.value().loss));
  EXPECT_FALSE(result.stopped);

  config.model_dir = dir / "failed";
  config.custom.hooks = {[](Event&) { throw Error("from the hook"); }};
  EXPECT_THAT(error_of([&] { train(config); }), HasSubstr("from the hook"));
}

TEST(Classifier, ItOpensTheCheckpointThatIsNamed) {
  const TempDir dir;
  TrainConfig config = tiny_run(dir.path());
  config.keep_checkpoint_max = 0;
  train(config);
  const auto probability = [](const Classifier& model) {
    return model.classify(grey_jpeg(100))[0].probability;
  };
  const float early = probability(Classifier({.model_dir = dir.path(), .checkpoint = "8"}));
  EXPECT_EQ(early, probability(Classifier(dir / "model-8.safetensors")));
  EXPECT_NE(early, probability(Classifier(dir.path())));
  EXPECT_THROW(Classifier({.model_dir = dir.path(), .pretrained = dir.path()}), UsageError);
}

TEST(Classifier, PathsAndBytesMixAndViewsAreAnnouncedOnce) {
  const TempDir dir;
  train(tiny_run(dir / "run"));
  const Classifier classifier(dir / "run");
  const std::string bright = grey_jpeg(180);
  const std::vector<EncodedImage> images = {
      {.path = dir.write("bright.jpg", bright)}, {.bytes = "no image"}, {.bytes = bright}};
  Messages messages;
  const PredictOptions options = {.tta = true, .embeddings = true, .batch_size = 2};
  classifier.predict(images, options, {.observers = {&messages}});
  const std::vector<Classification> results = classifier.predict(images, options, {.observers = {&messages}});
  EXPECT_THAT(messages.lines, ElementsAre(HasSubstr("Averaging 6 views")));
  EXPECT_EQ(results.at(0).embedding.size(), 16);
  EXPECT_THAT(results.at(2).embedding, testing::Pointwise(testing::FloatNear(1e-5), results[0].embedding));
  EXPECT_TRUE(results[1].embedding.empty() && !results[1].error.empty());
  EXPECT_TRUE(classifier.predict(images)[0].embedding.empty());
  EXPECT_THROW(classifier.predict(images, {.batch_size = 0}), UsageError);
  EXPECT_THROW(classifier.predict({{.path = dir / "bright.jpg", .bytes = bright}}), UsageError);
}

TEST(Classifier, ItRunsInTheTypeThatIsAskedFor) {
  const TempDir dir;
  TrainConfig config = tiny_run(dir / "run");
  config.dtype = DType::BF16;
  const TrainResult result = train(config);
  EXPECT_EQ(result.dtype, DType::BF16);
  EXPECT_EQ(result.evaluation.value().dtype, DType::BF16);

  const Classifier rounded({.model_dir = dir / "run", .dtype = DType::BF16});
  const Classifier exact({.model_dir = dir / "run", .dtype = DType::F32});
  EXPECT_EQ(rounded.dtype(), DType::BF16);
  EXPECT_NE(rounded.classify(grey_jpeg(100))[0].probability, exact.classify(grey_jpeg(100))[0].probability);
  const bool bf16_is_faster = open_device({.device = "cpu"})->accelerates(DType::BF16);
  EXPECT_EQ(Classifier(dir / "run").dtype(), bf16_is_faster ? DType::BF16 : DType::F32);
  EXPECT_THROW(Classifier({.model_dir = dir / "run", .dtype = DType::I32}), UsageError);
}

TEST(Classifier, ABatchGivesEachImageItsOwnAnswerOrError) {
  const TempDir dir;
  train(tiny_run(dir / "run"));
  const Classifier classifier(dir / "run");
  const std::vector<std::string> paths = {dir.write("dark.jpg", grey_jpeg(20)),
                                          dir.write("text.jpg", "no image"), dir / "missing.jpg",
                                          dir.write("bright.jpg", grey_jpeg(180)), dir / "dark.jpg"};
  std::vector<std::string> labels;
  const std::vector<Classification> results = classifier.classify_files(paths, 1);
  for (size_t i = 0; i < paths.size(); ++i) {
    const std::vector<Prediction>& predictions = results.at(i).predictions;
    EXPECT_NE(predictions.empty(), results[i].error.empty());
    labels.push_back(predictions.empty() ? "" : predictions[0].label);
    if (predictions.empty()) continue;
    EXPECT_NEAR(predictions[0].probability, classifier.classify_file(paths[i])[0].probability, 1e-5);
  }
  EXPECT_THAT(labels, ElementsAre("dark", "", "", "bright", "dark"));
  EXPECT_EQ(classifier.classify_batch({grey_jpeg(180)}).at(0).predictions.at(0).label, "bright");
  EXPECT_TRUE(classifier.classify_files({}).empty());
}

}  // namespace
}  // namespace resnet
