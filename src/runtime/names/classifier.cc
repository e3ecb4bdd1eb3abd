#include "runtime/names/classifier.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "models/family.h"
#include "nn/body.h"
#include "nn/network.h"
#include "resnet/config.h"
#include "runtime/download_watcher.h"

namespace resnet {
namespace {

/// Features with a root mean square of 1 have a length of the root of their number.
Tensor classifier_kernel(const TextFeatures& texts) {
  const int64_t classes = texts.rows.rows(), width = texts.rows.columns();
  const double scale = texts.logit_scale / std::sqrt(static_cast<double>(width));
  Tensor kernel(DType::F32, {width, classes});
  for (int64_t label = 0; label < classes; ++label) {
    for (int64_t i = 0; i < width; ++i) kernel.set(i * classes + label, scale * texts.rows[label][i]);
  }
  return kernel;
}

void require_fit(const Checkpoint& images, const TextFeatures& texts) {
  const int64_t width = feature_width(images.inference);
  if (images.classes.empty() && width == texts.rows.columns()) return;
  fail(
      "{}: its tower for images does not give the {} features that its tower for text does; use a SigLIP as "
      "it was published",
      images.path, texts.rows.columns());
}

}  // namespace

Checkpoint classifier_from_names(const std::string& pretrained, const std::vector<NamedClass>& classes,
                                 const Monitor& monitor) {
  // The texts come first, so that a mistake in them costs no download, and one tower is in memory at a time.
  const TextFeatures texts = text_features(pretrained, classes, monitor);
  Checkpoint model = load_pretrained(pretrained, download_watcher(monitor));
  require_fit(model, texts);

  const auto count = static_cast<int>(classes.size());
  const ArchitecturePtr architecture =
      architecture_of(model)->with_normalized_features()->with_new_classifier(count, ClassifierInit::Glorot);
  model.architecture = architecture->to_json();
  model.inference = inference_graph({.function = architecture->function({}),
                                     .context = {.classes = count},
                                     .images = images_type(model.preprocessing),
                                     .normalization = model.preprocessing.normalization});
  model.tensors["classifier/kernel"] = classifier_kernel(texts);
  model.tensors["classifier/bias"] =
      Tensor(DType::F32, {count}, std::vector<double>(count, texts.logit_bias));
  for (const NamedClass& named : classes) model.classes.push_back(named.name);
  return model;
}

}  // namespace resnet
