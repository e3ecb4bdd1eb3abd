#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/byte_range.h"
#include "io/file.h"
#include "resnet/tensor.h"

namespace resnet {

/// A tensor as a file's header lists it.
struct TensorEntry {
  std::string name;
  DType dtype = DType::F32;
  Shape shape;
};

struct Safetensors {
  std::map<std::string, std::string> metadata;
  std::map<std::string, Tensor> tensors;
};

/// Chooses tensors by name. An empty one takes them all.
using TensorFilter = std::function<bool(const std::string& name)>;

/// Reads a file's `wanted` tensors. Throws an Error that names it if it is cut short, is inconsistent, or
/// holds an element type that we lack. Nothing is allocated beyond what the file's size accounts for.
Safetensors read_safetensors(const std::string& path, const TensorFilter& wanted = {});

/// Reads single rows of a matrix in a file, which may be too large to hold or to download.
class SafetensorsRows {
 public:
  /// Throws an Error that names the file if it is unusable, or has no matrix of that name.
  SafetensorsRows(std::shared_ptr<const FileReader> file, const std::string& name);

  /// As it is stored. Throws Error if there is no such row.
  Tensor read(int64_t row) const;

 private:
  std::shared_ptr<const FileReader> file_;
  TensorEntry matrix_;
  int64_t start_ = 0;
};

/// The metadata alone, also of a file whose tensors are cut short. Nothing if there is no sound header.
std::optional<std::map<std::string, std::string>> read_safetensors_metadata(const std::string& path);

/// A smaller file, with some of another's tensors: its `head`, and then those `ranges` of the other.
struct SafetensorsExcerpt {
  std::string head;
  std::vector<ByteRange> ranges;  ///< in order; none is empty, and none touches the next
};

/// From the `start` of a file of `file_bytes`, which `path` names in an Error. Nothing if the header goes on
/// beyond `start`, or if every tensor is wanted.
std::optional<SafetensorsExcerpt> plan_excerpt(const std::string& path, std::string_view start,
                                               int64_t file_bytes, const TensorFilter& wanted);

/// Writes a file whole or not at all, holding one tensor at a time: `fetch` gives each in turn.
/// Names and metadata must be UTF-8.
void write_safetensors(const std::string& path, const std::map<std::string, std::string>& metadata,
                       const std::vector<TensorEntry>& entries,
                       const std::function<Tensor(const std::string& name)>& fetch);

}  // namespace resnet
