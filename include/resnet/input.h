#pragma once

#include <functional>
#include <string>
#include <vector>

#include "resnet/tensor.h"

/// Data from a source of your own. The library shuffles, decodes, resizes, augments and batches it, splits it
/// over ranks, and resumes at the exact example.
namespace resnet {

/// Set one of the two.
struct InputImage {
  std::string file;  ///< the bytes of an image file, in any format that `resnet` reads
  Tensor pixels;     ///< U8 [height, width, 1 or 3]
};

struct Examples {
  /// One for each example: an index into `Input::classes`.
  std::vector<int> labels;
  /// Called from several threads at once, in any order, and must give the same image each time. An image that
  /// does not decode is named and skipped. An exception stops the run, which saves first.
  std::function<InputImage(int64_t index)> read;
};

struct Input {
  std::vector<std::string> classes;
  Examples train;
  Examples validation;  ///< may be empty
  /// A run refuses to resume if this, the labels, or a sample of the training images has changed.
  std::string version;
};

struct InputContext {
  std::string data_dir;  ///< --data_dir, or empty
};

/// Called once by each command that reads data, on every rank.
using InputFunction = std::function<Input(const InputContext& context)>;

}  // namespace resnet
