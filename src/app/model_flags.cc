#include "app/model_flags.h"

#include <memory>

#include "app/console.h"
#include "checkpoint/model_dir.h"
#include "checkpoint/serving_file.h"
#include "core/error.h"
#include "core/notice.h"
#include "models/pretrained.h"

namespace resnet {
namespace {

Progress show_download(const std::string& name) {
  return [name, bar = std::shared_ptr<ProgressBar>()](int64_t done, int64_t total) mutable {
    if (!bar) bar = std::make_shared<ProgressBar>("Downloading " + name, "bytes", total, done);
    bar->update(done);
  };
}

}  // namespace

void ModelFlags::add_to(Flags& flags) {
  flags.add("model_dir", model_dir, "The folder of a run or an export, or one checkpoint file.")
      .path()
      .alias("md")
      .prominent();
  flags
      .add("pretrained", pretrained,
           "In place of --model_dir: a file or folder of weights, or a Hugging Face name.")
      .prominent();
  flags
      .add("checkpoint", checkpoint,
           "best, last or a step. By default, the weights whose score training printed last.")
      .prominent();
}

Checkpoint ModelFlags::open() const {
  if (model_dir.empty() == pretrained.empty()) fail_usage("name one model, with --model_dir or --pretrained");
  const std::string source = model_source(model_dir.empty() ? pretrained : model_dir);
  const bool ours = model_dir.empty() ? !checkpoint_steps(source).empty() : !holds_foreign_weights(source);
  if (!ours && !checkpoint.empty()) {
    fail_usage("--checkpoint chooses within the folder of a `resnet train` run, and {} is none", source);
  }
  Checkpoint opened = ours ? open_checkpoint(source, checkpoint) : load_pretrained(source, show_download);
  if (trained_on_synthetic_data(opened))
    notice("This model was trained on synthetic data: its answers mean nothing.");
  return opened;
}

}  // namespace resnet
