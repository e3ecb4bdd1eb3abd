#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "checkpoint/checkpoint.h"
#include "image/preprocessing.h"
#include "models/family.h"

namespace resnet {

/// Another framework's model, as far as its importer has worked it out.
struct ForeignModel : ForeignWeights {
  bool has_torch_layout = false;  ///< see torch_layout.h
  int64_t step = 0;
  Preprocessing preprocessing;
  std::vector<std::string> classes;  ///< empty if it names none
  std::string task = kDefaultTask;
  /// If set, the outputs are not read as classes.
  std::string why_no_classes;
  /// As it is stored. Asked once for each.
  std::function<Tensor(const std::string& name)> read;
  WeightMap map;
};

/// Builds the architecture and fills it. Throws an Error that names the tensor unless each variable has one
/// of its shape, with finite values, and none is left over.
Checkpoint to_checkpoint(const ForeignModel& model);

/// The same filling for any graph. `network` describes it in messages.
TensorMap read_variables(const ForeignModel& model, const Graph& graph, const std::string& network);

/// The channels that the first kernel of PyTorch's weights takes; 0 if there is no such tensor.
int64_t torch_input_channels(const ForeignModel& model);

/// A size from a file as an int. One too large stays too large for `validate`.
inline int clamped_size(int64_t size) { return static_cast<int>(std::min<int64_t>(size, 1 << 30)); }

/// The Error for weights of a network that we do not build, such as "Res2Net".
[[noreturn]] void refuse_variant(const std::string& path, const std::string& variant);

}  // namespace resnet
