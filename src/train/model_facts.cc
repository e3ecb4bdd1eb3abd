#include "train/model_facts.h"

#include "models/architecture.h"

namespace resnet {

std::string describe_model(const CheckpointInfo& checkpoint) {
  return checkpoint.architecture.empty() ? checkpoint.model
                                         : describe(parse_architecture(checkpoint.architecture));
}

}  // namespace resnet
