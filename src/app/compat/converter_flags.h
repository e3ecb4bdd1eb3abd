#pragma once

#include <deque>

#include "app/cli/flags.h"

namespace resnet {

/// The flags of TensorFlow's converters that are no setting of ours.
class ConverterFlags {
 public:
  /// After our own flags, to some of which it gives further names.
  void add_to(Flags& flags);
  /// After parsing: turns some into our own flags, and says why others have no effect.
  void apply(Flags& flags) const;

 private:
  std::deque<std::string> unused_;
  std::string scratch_dir_, bucket_path_, project_;
  std::optional<bool> upload_;
};

}  // namespace resnet
