#pragma once

#include <future>

#include "serve/budget.h"
#include "serve/input.h"
#include "serve/repository.h"

namespace resnet::serve {

struct ModelSpec {
  std::string name;
  std::optional<int64_t> version;
  std::string label;
};

struct ImagePrediction : Servable::Output {
  OutputValues values;
};

struct Predictions {
  std::shared_ptr<Servable> servable;
  const Signature* signature = nullptr;
  std::vector<ImagePrediction> images;
};

/// What one request may use.
struct Allowance {
  Budget::Share& memory;  ///< of --max_buffered_bytes
  Deadline deadline = kNoDeadline;
};

/// What the server does, whatever the protocol. Safe from any thread. Its calls throw Refusal.
class Service {
 public:
  /// It has no models until its repository is configured. `options` must outlive the object.
  explicit Service(const Options& options);

  const Options& options() const { return options_; }
  Repository& repository() { return repository_; }
  Telemetry& telemetry() { return telemetry_; }
  std::string metrics() const;
  /// `authorization` is the header of that name.
  void authorize(std::string_view authorization) const;

  /// Call it once, when the first configuration has loaded or has failed to.
  void end_loading();
  /// Waits for that, and refuses if there are no models yet. All that follow need them.
  void await_models(double seconds) const;
  bool has_models() const { return !repository_.catalog()->empty(); }
  /// The name of the one that the page and Vertex AI's route use.
  std::string first_model() const;

  std::shared_ptr<Servable> find(const ModelSpec& spec) const;
  std::vector<VersionStatus> status(const ModelSpec& spec) const;
  Predictions predict(const ModelSpec& spec, PredictInput input, const Allowance& allowance);
  /// A JPEG file of the photo, with the evidence for the model's first answer drawn on it.
  std::string heat_map(const ModelSpec& spec, std::string file, const Allowance& allowance);

 private:
  Tensor decode(std::string_view file, const Preprocessing& preprocessing);
  std::vector<Tensor> decode_all(const std::vector<std::string>& files, const Servable& servable,
                                 Deadline deadline);
  void take_places(Budget::Share& places, int64_t count) const;
  Predictions run(const std::shared_ptr<Servable>& servable, PredictInput input, const Allowance& allowance);

  const Options& options_;
  Telemetry telemetry_;
  Repository repository_;
  Budget queue_, pixels_;
  SparePools decoders_;
  std::promise<void> loading_ended_;
  const std::shared_future<void> loading_end_ = loading_ended_.get_future();
};

}  // namespace resnet::serve
