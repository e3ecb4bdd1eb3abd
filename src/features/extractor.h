#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>

#include "features/store.h"
#include "runtime/passes/forward_pass.h"

namespace resnet {

struct ExtractorOptions {
  Preprocessing preprocessing;
  DType dtype = DType::F32;
  /// On each replica. Kernels are chosen by shape, so it affects the features' last bits, and only commands
  /// that agree on it share them: see `feature_batch_size`.
  int64_t batch_size = 1;
  int threads = 0;  ///< that read and decode; 0 means one for each core
  std::string activity = "Computing features";
  bool reports_counts = true;
};

/// Posts how many images' features had to be computed.
void report_feature_counts(int64_t computed, int64_t stored);

struct ImageFeatures {
  int64_t index = 0;
  ImageDigest digest = {};
  std::vector<float> values;  ///< empty if the image is unusable
  std::string error;          ///< the cause, in that case
  bool was_stored = false;
};

/// Gives what the body of a network makes of images: from the store where that has it, and else by computing
/// and storing it. Both ways give the same bits. With several ranks, all make the same calls, each reads its
/// share of the images, and all see every row.
class FeatureExtractor {
 public:
  /// Called from several threads at once. BadImage makes that image unusable; any other Error ends the pass.
  using Reader = std::function<Example(int64_t index)>;
  /// Gets at most `batch_size()` images at a time. With one rank, they come in order.
  using Visitor = std::function<void(std::span<const ImageFeatures> images)>;

  /// `network` has the output `kFeaturesOutput`. Its variables are on `backend`, and the body's must not
  /// change.
  FeatureExtractor(Backend& backend, const Graph& network, ExtractorOptions options);

  Group& group() const { return backend_.group(); }
  int64_t width() const { return width_; }
  /// Over this rank's replicas.
  int64_t batch_size() const { return options_.batch_size * backend_.replicas(); }
  std::shared_ptr<const FeatureStore> store() const { return store_; }

  /// Reads each image once, and ends with a notice of how many were computed. Throws Interrupted.
  void run(int64_t count, const Reader& read, const Visitor& visit, const Monitor& monitor);
  /// The same for a split, whose unusable images are named and skipped. Throws Error if none is usable, or if
  /// features are not finite.
  void run(const DataSplit& split, const Visitor& visit, const Monitor& monitor);

  /// F32 [batch_size(), width()], with zeros where there is no usable image.
  Tensor as_batch(std::span<const ImageFeatures> images) const;

 private:
  struct PendingImage : ImageFeatures {
    std::vector<std::byte> pixels;  ///< preprocessed, until the body has run on them

    bool needs_body() const { return !pixels.empty(); }
  };
  using Queue = std::deque<PendingImage>;

  PendingImage look_up(int64_t index, const Reader& read) const;
  void compute_batch(Queue& queue);
  void hand_over_finished(Queue& queue, const Visitor& visit);

  Backend& backend_;
  ExtractorOptions options_;
  Graph body_;
  int64_t width_;
  std::string preprocessing_json_;
  std::shared_ptr<FeatureStore> store_;
  std::optional<ForwardPass> pass_;  ///< compiled when the first image needs it
};

}  // namespace resnet
