#include "models/common/classifier.h"

#include "resnet/layers.h"

namespace resnet {

ModelOutputs classify(const Scope& root, Value features, int classes, ClassifierInit init) {
  if (classes == 0) return {.logits = features, .features = features};
  DenseLayer classifier = {.units = classes};
  if (init == ClassifierInit::SmallNormal) classifier.initializer = {Initializer::Kind::Normal, 0.01};
  return {.logits = dense(root / "classifier", features, classifier), .features = features};
}

}  // namespace resnet
