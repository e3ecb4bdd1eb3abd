#include "train/model_facts.h"

#include "models/architecture.h"

namespace resnet {

std::string describe_model(const CheckpointInfo& checkpoint) {
  return checkpoint.architecture.empty() ? checkpoint.model
                                         : describe(parse_architecture(checkpoint.architecture));
}

bool trained_on_synthetic_data(const CheckpointInfo& checkpoint) {
  const auto found = checkpoint.settings.find("use_synthetic_data");
  return found != checkpoint.settings.end() && found->second == "true";
}

}  // namespace resnet
