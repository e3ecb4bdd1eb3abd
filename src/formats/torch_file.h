#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "io/file.h"
#include "resnet/tensor.h"

namespace resnet {

/// Whether a file's first 512 bytes are like those of one that torch.save wrote, in any of its formats.
bool begins_like_torch_file(std::string_view start);

struct TorchFile {
  std::map<std::string, Tensor> tensors;
  /// From a "class_to_idx" that was saved beside them, by index. Empty if there is none.
  std::vector<std::string> classes;
  /// From an "arch" there, as timm's and PyTorch's training scripts save it. Likewise.
  std::string architecture;
};

/// The state dictionary in a file of torch.save, be it all of the file or part of a training checkpoint.
/// Reads the zip format and the plain one of PyTorch before 1.6. Nothing in the file is run: one that would
/// call a function is refused. The tensors take at most a few times the file's size, and may share elements.
/// Throws an Error that names the file.
TorchFile read_torch_file(const FileReader& file);

}  // namespace resnet
