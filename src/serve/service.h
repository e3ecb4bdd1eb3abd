#pragma once

#include <algorithm>
#include "serve/budget.h"
#include "serve/repository.h"

namespace resnet::serve {

struct ModelSpec {
  std::string name;
  std::optional<int64_t> version;
  std::string label;
};

/// A request's one input: image files, or numbers.
struct PredictInput {
  std::string signature;  ///< empty for the default
  std::string key;        ///< empty if the request names none
  Shape shape;
  std::vector<std::string> files;
  std::vector<float> numbers;
};

struct ImagePrediction : Servable::Output {
  std::vector<float> probabilities;
  std::vector<int32_t> answer;  ///< see `Task::answer`

  bool has(int32_t index) const { return std::ranges::binary_search(answer, index); }
};

struct Predictions {
  std::shared_ptr<const Servable> servable;
  const Signature* signature = nullptr;
  std::vector<ImagePrediction> images;
};

/// What the server does, whatever the protocol. Safe from any thread. Its calls throw Refusal.
class Service {
 public:
  /// Throws Error if no version loads. `options` must outlive the object.
  explicit Service(const Options& options);

  const Options& options() const { return options_; }
  Repository& repository() { return repository_; }
  Telemetry& telemetry() { return telemetry_; }
  std::string metrics() const;

  /// `authorization` is the header of that name.
  void authorize(std::string_view authorization) const;
  std::shared_ptr<Servable> find(const ModelSpec& spec) const;
  std::vector<VersionStatus> status(const ModelSpec& spec) const;
  Predictions predict(const ModelSpec& spec, PredictInput input);

 private:
  Tensor decode(std::string_view file, const Preprocessing& preprocessing);
  std::vector<Tensor> decode_all(const std::vector<std::string>& files, const Preprocessing& preprocessing);

  const Options& options_;
  Telemetry telemetry_;
  Repository repository_;
  Budget queue_, pixels_;
};

}  // namespace resnet::serve
