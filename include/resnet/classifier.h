#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "resnet/config.h"
#include "resnet/observer.h"

/// What `resnet predict` does, inside your own program.
namespace resnet {

/// Name one of `model_dir` and `pretrained`, or `classes`. The fields are flags, as in config.h.
struct ClassifierConfig : DeviceConfig {
  std::optional<std::string> model_dir;   ///< a run, a checkpoint, an export or one of its versions
  std::optional<std::string> pretrained;  ///< a file or folder of weights, or a Hugging Face name
  std::optional<std::string> checkpoint;  ///< "best", "last" or a step
  std::optional<bool> test_input_size;    ///< as in `EvaluateConfig`
  std::optional<DType> dtype;             ///< empty means auto
  std::optional<std::string> classes;     ///< as in `EvaluateConfig`
};

/// An image that is decoded already: upright, with 8 bits of grey or of red, green and blue.
struct PixelArray {
  const uint8_t* data = nullptr;  ///< the first sample of the top left pixel; all must outlive the call
  int height = 0, width = 0, channels = 3;
  /// The bytes from one row, one column and one channel to the next, which may be negative. By default it has
  /// no gaps. For OpenCV's BGR, point `data` at the first red sample, and give {step, 3, -1}.
  std::optional<std::array<int64_t, 3>> strides;
};

/// An image. Set one of the three.
struct EncodedImage {
  std::optional<std::string> path;  ///< of a file, local or gs://
  std::string_view bytes;           ///< a file's content, which must outlive the call
  std::optional<PixelArray> pixels;
};

struct PredictOptions {
  int top_k = 5;
  bool tta = false;         ///< average several views of each image
  bool embeddings = false;  ///< fill in each `embedding`; a model without a classifier needs this
  int batch_size = 16;      ///< the most images that run at once
  /// Threads that decode; 0 means one for each core. By default, the config's `threads`.
  std::optional<int> loader_threads;
};

struct Prediction {
  int index = 0;
  std::string label;
  float probability = 0;
};

/// With --task regression, the answer for one column.
struct Estimate {
  std::string column;
  float value = 0;
  std::optional<std::pair<float, float>> interval;  ///< of 90%; empty if no held-out errors have shown it
};

/// What became of one image.
struct Classification {
  /// Why the image could not be used. The other fields are then empty.
  std::string error;
  /// The indices of the classes that the model decides on: one, or with --task multilabel any number.
  std::vector<int> answer;
  /// The classes of the answer, and then the likeliest others up to `top_k` in all.
  std::vector<Prediction> predictions;
  /// The image is unlike any that the model was trained on, so do not trust the answer. Always false unless
  /// the model `detects_unknown`.
  bool unknown = false;
  std::optional<float> familiarity;  ///< the score behind that
  std::vector<Estimate> estimates;   ///< with --task regression
  /// With --task anomaly: how far the image is from the good ones, and whether that reaches the threshold.
  std::optional<float> score;
  bool anomalous = false;
  std::vector<float> embedding;  ///< what the classifier reads
};

/// A trained model. Safe from several threads, which decode at once and take turns on the device. Every
/// failure is an Error.
class Classifier {
 public:
  /// `controls` are for the loading alone. Throws Stopped if it is asked to stop during a download.
  explicit Classifier(const ClassifierConfig& config, const Controls& controls = {});
  /// The model in `model_dir`, on the device "cpu". A template, since GCC 12 would take {.model_dir = text}
  /// for a string.
  template <std::convertible_to<std::string> Path>
  explicit Classifier(const Path& model_dir, const Controls& controls = {})
      : Classifier(on_the_cpu(model_dir), controls) {}

  /// Empty if the model has no classifier. With --task regression, its columns.
  const std::vector<std::string>& classes() const;
  /// The type that the network runs in.
  DType dtype() const;
  /// Whether the model was calibrated with `unknown`.
  bool detects_unknown() const;

  /// A result for each image, in order: one that cannot be used fails alone. Throws Stopped if it is asked to
  /// stop.
  std::vector<Classification> predict(const std::vector<EncodedImage>& images,
                                      const PredictOptions& options = {},
                                      const Controls& controls = {}) const;
  /// The same, for contents alone and for paths alone.
  std::vector<Classification> classify_batch(const std::vector<std::string_view>& images, int top_k = 5,
                                             const Controls& controls = {}) const;
  std::vector<Classification> classify_files(const std::vector<std::string>& paths, int top_k = 5,
                                             const Controls& controls = {}) const;

  /// For the content of one image file. Its `error` is empty, since a failure is thrown.
  Classification decide(std::string_view image, int top_k = 5) const;
  /// Its `predictions` alone. Both throw if the model answers with numbers.
  std::vector<Prediction> classify(std::string_view image, int top_k = 5) const;
  std::vector<Prediction> classify_file(const std::string& path, int top_k = 5) const;

 private:
  static ClassifierConfig on_the_cpu(const std::string& model_dir);

  class Parts;
  std::shared_ptr<Parts> parts_;
};

/// The image files below a folder, in the order of `resnet predict`. A path that is no folder gives itself.
std::vector<std::string> images_at(const std::string& path, const Controls& controls = {});

}  // namespace resnet
