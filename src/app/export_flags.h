#pragma once

#include <string>

#include "app/flags.h"
#include "export/export.h"

namespace resnet {

/// The flags that `export` and `train` share, and what both do with them.
class ExportFlags {
 public:
  void add_to(Flags& flags);
  bool given() const { return !options_.export_dir.empty(); }
  ExportOptions options() const;
  /// Returns the new version's folder.
  std::string write(const Checkpoint& model) const;

 private:
  ExportOptions options_;
  std::string formats_ = "saved_model,onnx,safetensors";
};

}  // namespace resnet
