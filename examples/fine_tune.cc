// Uses the library with no command line: fine_tune PHOTOS FOLDER [WEIGHTS]
// It fine-tunes a pretrained network twice with a loss of its own, stops a third run from another thread, and
// exports the better model.
#include <resnet/train.h>

#include <atomic>
#include <iostream>
#include <thread>

namespace {

using namespace resnet;

// Lin et al. 2017: the cross-entropy, weighted down where the model is already sure of the right class.
LossFunction focal_loss(int gamma) {
  return [gamma](Value logits, Value targets) {
    const Value doubt = 1 - reduce_sum(softmax(logits) * targets, {1});
    return pow(doubt, scalar_like(doubt, gamma)) * softmax_cross_entropy(logits, targets);
  };
}

class Printer : public Observer {
 public:
  void on_message(std::string_view line) override { std::cerr << line << '\n'; }
};

// Trains here until another thread asks it to stop, which that one does once it hears of a step.
void start_and_stop(TrainConfig config) {
  struct StepCounter : Observer {
    void on_step(const StepReport& report) override { steps = report.step; }
    std::atomic<int64_t> steps = 0;
  } counter;
  std::stop_source stop;
  const std::jthread stopper([&](const std::stop_token& leaving) {
    while (counter.steps == 0 && !leaving.stop_requested())
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    stop.request_stop();
  });
  config.train_epochs = 100'000;
  const TrainResult result = train(config, {.observers = {&counter}, .stop = stop.get_token()});
  std::cout << (result.stopped ? "stopped" : "ended") << " at step " << result.step << '\n';
}

void compare_losses(const std::string& photos, const std::string& folder, const std::string& weights) {
  TrainConfig config;
  config.data_dir = photos;
  config.pretrained = weights;
  config.train_epochs = 2;
  config.clean = true;

  Printer printer;
  ExportConfig best = {.export_dir = folder + "/export"};
  double best_top1 = -1;
  for (const int gamma : {1, 2}) {
    config.model_dir = folder + "/gamma" + std::to_string(gamma);
    config.custom = {.name = "focal " + std::to_string(gamma), .loss = focal_loss(gamma)};
    const double top1 = train(config, {.observers = {&printer}}).evaluation.value().top1;
    std::cout << "gamma " << gamma << ": top-1 " << top1 << '\n';
    if (top1 <= best_top1) continue;
    best_top1 = top1;
    best.model_dir = config.model_dir;
  }

  config.model_dir = folder + "/stopped";
  start_and_stop(config);
  std::cout << "exported to " << export_model(best) << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3 || argc > 4) throw UsageError("usage: fine_tune PHOTOS FOLDER [WEIGHTS]");
  compare_losses(argv[1], argv[2], argc == 4 ? argv[3] : "timm/resnet18.a1_in1k");
} catch (const Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
