#include "app/model_flags.h"

#include "checkpoint/model_dir.h"
#include "core/error.h"
#include "core/notice.h"

namespace resnet {

void ModelFlags::add_to(Flags& flags) {
  flags.add("model_dir", model_dir, "The folder of a run, or one checkpoint file.")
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
  Checkpoint opened = open_checkpoint(model_dir.empty() ? pretrained : model_dir, checkpoint);
  if (trained_on_synthetic_data(opened))
    notice("This model was trained on synthetic data: its answers mean nothing.");
  return opened;
}

}  // namespace resnet
