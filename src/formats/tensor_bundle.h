#pragma once

#include <map>
#include <optional>
#include <string>

#include "resnet/tensor.h"

namespace resnet {

/// Reads a TensorFlow checkpoint, or a SavedModel's variables: `prefix`.index and `prefix`.data-*.
/// Every failure is an Error that names the file. Nothing is allocated beyond what the files' sizes allow.
class TensorBundle {
 public:
  struct Entry {
    std::optional<DType> dtype;  ///< empty for a type that we lack, such as strings
    Shape shape;
    bool partitioned = false;
    int shard = 0;
    int64_t offset = 0;
    int64_t size = 0;
    uint32_t masked_crc = 0;
  };

  /// Reads and checks the index alone.
  explicit TensorBundle(std::string prefix);

  const std::map<std::string, Entry>& entries() const { return entries_; }
  /// Checks the tensor's CRC.
  Tensor read(const std::string& name) const;

 private:
  std::string prefix_;
  int shards_ = 0;
  std::map<std::string, Entry> entries_;
};

/// The prefix of the bundle that `path` stands for, if any: a prefix itself, one of a bundle's files, a
/// SavedModel or a folder of numbered ones (the highest), or a folder of checkpoints (the newest).
std::optional<std::string> find_tensor_bundle(const std::string& path);

}  // namespace resnet
