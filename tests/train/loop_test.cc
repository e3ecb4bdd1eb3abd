#include <fmt/core.h>

#include <future>

#include "checkpoint/model_dir.h"
#include "resnet/train.h"
#include "support/errors.h"
#include "support/examples.h"
#include "support/files.h"
#include "train/loop/stopping.h"
#include "train/run/watch.h"

namespace resnet {
namespace {

using testing::ElementsAre;

struct Recorder : Observer {
  void on_start(const StartReport& start) override { events.push_back(fmt::format("start {}", start.step)); }
  void on_step(const StepReport& step) override { steps.push_back(step.step); }
  void on_summary(int64_t step, const std::map<std::string, double>& /*scalars*/) override {
    events.push_back(fmt::format("summary {}", step));
  }
  void on_evaluation(const Evaluation& scores) override {
    events.push_back(fmt::format("evaluation {}", scores.step));
  }

  std::vector<std::string> events;
  std::vector<int64_t> steps;
};

/// Asks to stop at the given report of an activity's progress.
struct Stopper : Observer {
  Stopper(std::string name, int count) : activity(std::move(name)), reports_left(count) {}
  void on_progress(const ProgressReport& progress) override {
    if (progress.activity == activity && --reports_left == 0) source.request_stop();
  }

  std::string activity;
  int reports_left;
  std::stop_source source;
};

Hook stop_at(Event::Kind kind, int64_t step) {
  return [=](Event& event) { event.stop = event.kind == kind && event.step == step; };
}

TEST(Loop, StepsSummariesEvaluationsAndSavesEachKeepTheirPeriod) {
  const TempDir dir;
  TrainConfig config = tiny_run(dir.path());
  config.train_steps = 7;
  config.log_steps = 3;
  config.steps_per_eval = 4;
  config.save_checkpoints_steps = 5;
  Recorder recorder;
  train(config, {.observers = {&recorder}});
  EXPECT_THAT(recorder.steps, ElementsAre(1, 2, 3, 4, 5, 6, 7));
  EXPECT_THAT(recorder.events,
              ElementsAre("start 0", "summary 3", "evaluation 4", "summary 6", "summary 7", "evaluation 7"));
  EXPECT_THAT(checkpoint_steps(dir.path()), ElementsAre(4, 5, 7));
}

TEST(Loop, AStoppedRunSavesAndGoesOnAsIfItNeverHad) {
  const TempDir dir;
  const TrainResult unbroken = train(tiny_run(dir / "unbroken"));
  for (const auto& [activity, reports, step, first_event] :
       {std::tuple("Training", 3, 3, "summary 4"), {"Evaluating", 1, 8, "evaluation 8"}}) {
    const TrainConfig config = tiny_run(dir / activity);
    Stopper stopper(activity, reports);
    const TrainResult stopped = train(config, {.observers = {&stopper}, .stop = stopper.source.get_token()});
    EXPECT_TRUE(stopped.stopped && !stopped.evaluation);
    EXPECT_EQ(stopped.checkpoint_path, checkpoint_path(dir / activity, step));
    Recorder recorder;
    const TrainResult resumed = train(config, {.observers = {&recorder}});
    EXPECT_EQ(recorder.events.at(1), first_event);
    EXPECT_EQ(weights_sha256(read_checkpoint(resumed.checkpoint_path)),
              weights_sha256(read_checkpoint(unbroken.checkpoint_path)));
  }
}

TEST(Loop, AThresholdEndsTheRunAtTheEvaluationThatReachesIt) {
  const TempDir dir;
  TrainConfig config = tiny_run(dir.path());
  config.stop_threshold = 0;
  EXPECT_EQ(train(config).step, 8);
  EXPECT_TRUE(decode_run_state(open_checkpoint(dir.path())).finished);
  EXPECT_EQ(train(config).step, 8);
}

TEST(Loop, AWatcherLearnsThatAHookHasEndedTheRun) {
  for (const Event::Kind kind : {Event::Kind::Step, Event::Kind::Evaluation}) {
    const TempDir dir;
    TrainConfig config = tiny_run(dir.path());
    // The hook holds its answer until the watcher has scored what is saved, as a slow one would.
    struct FirstScore : Observer {
      void on_evaluation(const Evaluation& /*scores*/) override { scored.set_value(); }
      void on_message(std::string_view line) override { last_message = line; }
      std::promise<void> scored;
      std::string last_message;
    } watcher;
    const std::future<void> scored = watcher.scored.get_future();
    const auto wait_for_watcher = [&](const Event& event) {
      if (event.kind == Event::Kind::Evaluation) scored.wait_for(std::chrono::minutes(1));
    };
    config.custom.hooks = {wait_for_watcher, stop_at(kind, 8)};
    auto watching = std::async(std::launch::async, [&] {
      watch_run({.model_dir = dir.path(), .custom = config.custom}, {.timeout = 60},
                {.observers = {&watcher}});
    });
    EXPECT_EQ(train(config).step, 8);
    watching.get();
    EXPECT_THAT(watcher.last_message, testing::Not(HasSubstr("No new checkpoint")));
  }
}

TEST(Stopping, TheBestHasTheHighestTop1AndThenTheLowestLoss) {
  const Criterion top1 = {.name = "top1"};
  const auto scored = [](double score, double loss, int64_t non_finite = 0) {
    return Evaluation{.non_finite = non_finite, .loss = loss, .scores = {{"top1", score}}};
  };
  const RunState state = {.best_step = 3, .best_score = 0.5, .best_loss = 1};
  EXPECT_TRUE(beats_best(top1, scored(0.6, 9), state));
  EXPECT_TRUE(beats_best(top1, scored(0.5, 0.9), state));
  EXPECT_FALSE(beats_best(top1, scored(0.5, 1), state));
  EXPECT_FALSE(beats_best(top1, scored(0.4, 0), state));
  EXPECT_FALSE(beats_best(top1, scored(0.9, 0, /*non_finite=*/1), state));
  EXPECT_TRUE(beats_best(top1, scored(0, 0), {}));
}

TEST(Stopping, NoRuleMeansNever) {
  const RunState state = {
      .step = 5, .evaluated_step = 5, .evaluated_headline = 1, .evaluations_since_best = 9};
  EXPECT_TRUE(has_steps_left({.last_step = 6}, state));
  EXPECT_FALSE(has_steps_left({.last_step = 5}, state));
  EXPECT_FALSE(has_steps_left({.last_step = 6, .patience = 9}, state));
  EXPECT_TRUE(has_steps_left({.last_step = 6, .patience = 10}, state));
  EXPECT_FALSE(has_steps_left({.last_step = 6, .threshold = 1}, state));
}

}  // namespace
}  // namespace resnet
