// Usage: add_inner_features WEIGHTS OUT. Writes a checkpoint of the same body with inner features, and no
// classes.
#include "models/family.h"
#include "models/import/pretrained.h"
#include "nn/network.h"
#include "resnet/config.h"

int main(int argc, char** argv) {
  using namespace resnet;
  if (argc != 3) return 2;
  const Checkpoint model = load_pretrained(argv[1]);
  const ArchitecturePtr architecture =
      architecture_of(model)->with_new_classifier(0, ClassifierInit::Glorot)->with_inner_features();
  const CheckpointInfo info = {
      .architecture = architecture->to_json(),
      .preprocessing = model.preprocessing,
      .inference = inference_graph({.function = architecture->function({}),
                                    .images = images_type(model.preprocessing),
                                    .normalization = model.preprocessing.normalization})};
  write_checkpoint(argv[2], info, info.inference.variables(),
                   [&](const std::string& name) { return model.tensors.at(name); });
}
