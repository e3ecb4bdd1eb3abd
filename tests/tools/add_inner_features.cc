// Usage: add_inner_features WEIGHTS OUT. Writes a checkpoint of the same body with inner features, and an
// untrained classifier.
#include "models/family.h"
#include "models/import/pretrained.h"
#include "nn/network.h"
#include "resnet/config.h"

int main(int argc, char** argv) {
  using namespace resnet;
  if (argc != 3) return 2;
  Checkpoint model = load_pretrained(argv[1]);
  const ArchitecturePtr architecture =
      architecture_of(model)->with_inner_features()->with_new_classifier(2, ClassifierInit::Glorot);
  const CheckpointInfo info = {
      .architecture = architecture->to_json(),
      .classes = {"this", "that"},
      .preprocessing = model.preprocessing,
      .inference = inference_graph({.function = architecture->function({}),
                                    .context = {.classes = 2},
                                    .images = images_type(model.preprocessing),
                                    .normalization = model.preprocessing.normalization})};
  for (const char* name : {"classifier/kernel", "classifier/bias"})
    model.tensors[name] = initial_value(info.inference.variable_named(name), 0);
  write_checkpoint(argv[2], info, info.inference.variables(),
                   [&](const std::string& name) { return model.tensors.at(name); });
}
