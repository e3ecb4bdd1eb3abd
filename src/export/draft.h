#pragma once

#include <string>

#include "io/writer_lock.h"

namespace resnet {

inline constexpr const char* kSavedModelFile = "saved_model.pb";
inline constexpr const char* kOnnxFile = "model.onnx";
inline constexpr const char* kOnnxWithPreprocessingFile = "model_with_preprocessing.onnx";

/// A folder that no server takes for a version of `base`, removed unless it is published. Making one also
/// removes those that killed exports left.
class Draft {
 public:
  explicit Draft(std::string base);
  ~Draft();
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  std::string file(const std::string& name) const;
  /// Makes it the highest version, and returns that folder.
  std::string publish() const;

 private:
  bool upload_to(const std::string& folder) const;

  std::string base_, path_;
  WriterLock lock_;
};

}  // namespace resnet
