#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace resnet {

/// Writes a new TensorBoard event file in a folder, which it makes if need be. Nothing is buffered.
class EventWriter {
 public:
  /// TensorBoard drops what earlier files in `folder` say about `first_step` and later steps.
  EventWriter(const std::string& folder, int64_t first_step);

  void write_scalars(int64_t step, const std::vector<std::pair<std::string, double>>& values) const;

  /// True for the name of a file that this class wrote.
  static bool owns(std::string_view file_name);

 private:
  std::string path_;
};

}  // namespace resnet
