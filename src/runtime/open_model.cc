#include "runtime/open_model.h"

#include "checkpoint/model_dir.h"
#include "checkpoint/serving_file.h"
#include "core/error.h"
#include "core/notice.h"
#include "data/classes.h"
#include "io/text.h"
#include "models/import/pretrained.h"
#include "nn/network.h"
#include "runtime/download_watcher.h"
#include "runtime/names/classifier.h"

namespace resnet {
namespace {

Checkpoint open_from_names(const ModelName& name, const Monitor& monitor, ModelUse use) {
  if (name.model_dir || name.checkpoint) {
    fail_usage(
        "--classes makes a classifier without training, and a run has its own; leave out --classes or {}",
        name.model_dir ? "--model_dir" : "--checkpoint");
  }
  const std::string pretrained = name.pretrained.value_or(kDefaultNetworkForNames);
  if (name.test_input_size.value_or(false)) require_usual_size(pretrained, InputSize::Test);
  Checkpoint model = classifier_from_names(pretrained, parse_classes(name.classes.value_or("")), monitor);
  notice("The {} classes are {}, which {} knows by their words alone.", model.classes.size(),
         printable(quote_some(model.classes)), pretrained);
  if (use == ModelUse::Answering)
    notice(
        "Its accuracy is unknown until some images are labelled; `resnet eval --classes` then measures it.");
  return model;
}

}  // namespace

Checkpoint open_model(const ModelName& name, const Monitor& monitor, ModelUse use) {
  if (name.classes) return open_from_names(name, monitor, use);
  const std::string model_dir = name.model_dir.value_or("");
  const std::string pretrained = name.pretrained.value_or("");
  const std::string which = name.checkpoint.value_or("");
  if (model_dir.empty() == pretrained.empty()) fail_usage("name one model, with --model_dir or --pretrained");
  const std::string source = model_source(model_dir.empty() ? pretrained : model_dir);
  const bool ours = model_dir.empty() ? !checkpoint_steps(source).empty() : !holds_foreign_weights(source);
  if (!ours && !which.empty())
    fail_usage("--checkpoint chooses within the folder of a `resnet train` run, and {} is none", source);
  const InputSize size = name.test_input_size.value_or(false) ? InputSize::Test : InputSize::Usual;
  if (ours) require_usual_size(source, size);

  Checkpoint opened =
      ours ? open_checkpoint(source, which) : load_pretrained(source, download_watcher(monitor), size);
  if (trained_on_synthetic_data(opened))
    notice("This model was trained on synthetic data: its answers mean nothing.");
  return opened;
}

void require_classifier(const Checkpoint& model) {
  if (!model.classes.empty()) return;
  const std::string cause = model.why_no_classes.empty() ? "" : " to use, since " + model.why_no_classes;
  fail(
      "{}: has no classifier{}; train one with `resnet train --pretrained ... --fine_tune`, and use that "
      "run. `resnet predict --embeddings FILE.npy` stores its features",
      model.path, cause);
}

void require_features(const Checkpoint& model, std::string_view purpose) {
  if (model.inference.outputs().contains(kFeaturesOutput)) return;
  if (model.readout.alarm)
    fail_usage(
        "{}: remembers patches and has no features of a whole image, which {} needs; use its network instead",
        model.path, purpose);
  fail("{}: names no features, which {} needs; set ModelOutputs::features in its function", model.path,
       purpose);
}

}  // namespace resnet
