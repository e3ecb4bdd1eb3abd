#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "resnet/error.h"
#include "resnet/observer.h"

namespace resnet {

struct Prediction {
  int index = 0;
  std::string label;
  float probability = 0;
};

/// What became of one image. Later releases add fields at the end.
struct Classification {
  std::vector<Prediction> predictions;  ///< best first; empty if the image could not be used
  std::string error;                    ///< the cause of that
  /// The indices of the classes that the model decides on, which lead the predictions: one, or with --task
  /// multilabel any number.
  std::vector<int> answer;
  /// The image is unlike any that the model was trained on, so do not trust the answer. It takes
  /// `resnet calibrate --unknown`.
  bool unknown = false;
};

struct ClassifierOptions {
  std::string device = "cpu";  ///< as --device
  int threads = 0;             ///< 0 means every core
  int batch_size = 16;         ///< the most images of a batch that run at once
  std::optional<DType> dtype;  ///< as --dtype; empty means auto
};

/// A trained model inside your own program. It gives the answers of `resnet predict`.
/// Safe from several threads, which decode at once and take turns on the device. Every failure is an Error.
class Classifier {
 public:
  /// `path` is an export, one of its versions, a run's folder or a checkpoint; local or gs://.
  /// `controls` are for the loading alone.
  explicit Classifier(const std::string& path, const ClassifierOptions& options = {},
                      const Controls& controls = {});

  const std::vector<std::string>& classes() const;
  /// The type that the network runs in.
  DType dtype() const;

  /// For the bytes of an image file: the classes of the answer, and then the likeliest others up to `top_k`
  /// in all. Its `error` is empty, since a failure is thrown.
  Classification decide(std::string_view image, int top_k = 5) const;

  /// Its `predictions` alone.
  std::vector<Prediction> classify(std::string_view image, int top_k = 5) const;
  std::vector<Prediction> classify_file(const std::string& path, int top_k = 5) const;

  /// The same for many images, which is faster. There is a result for each, in order: one that cannot be used
  /// fails alone. Throws Stopped if it is asked to stop.
  std::vector<Classification> classify_batch(const std::vector<std::string_view>& images, int top_k = 5,
                                             const Controls& controls = {}) const;
  std::vector<Classification> classify_files(const std::vector<std::string>& paths, int top_k = 5,
                                             const Controls& controls = {}) const;

 private:
  struct Parts;
  std::shared_ptr<Parts> parts_;
};

}  // namespace resnet
