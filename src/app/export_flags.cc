#include "app/export_flags.h"

#include "core/error.h"
#include "core/notice.h"
#include "io/text.h"
#include "runtime/device.h"
#include "runtime/predictor.h"
#include "train/optimization.h"

namespace resnet {

void ExportFlags::add_to(Flags& flags) {
  flags.heading("Export");
  flags.add("export_dir", options_.export_dir, "Where to write the model, as a new numbered version.")
      .path()
      .alias("ed")
      .prominent();
  flags.add("format", formats_, "The files to write; `serve` reads the last.");
  flags.add("image_bytes_as_serving_input", options_.predict_takes_bytes,
            "The signature `predict` takes image files, as `serving_default` does, rather than a normalised "
            "tensor.");
}

ExportOptions ExportFlags::options() const {
  ExportOptions options = options_;
  const std::map<std::string, bool*> known = {
      {"saved_model", &options.saved_model}, {"onnx", &options.onnx}, {"safetensors", &options.safetensors}};
  for (const auto& [name, chosen] : known) *chosen = false;
  std::vector<std::string> names = split_list(formats_);
  if (names.empty()) names.emplace_back();
  for (const std::string& name : names) {
    if (!known.contains(name))
      fail_usage("--format takes a list of saved_model, onnx and safetensors, not '{}'", name);
    *known.at(name) = true;
  }
  return options;
}

std::string ExportFlags::write(const Checkpoint& model) const {
  const ExportOptions chosen = options();
  std::string folder =
      export_model(model, Predictor(model, open_device({.device = "cpu"})).make_probe(), chosen);
  if (chosen.saved_model) {
    notice(
        "The SavedModel uses TensorFlow's decoder, which ignores EXIF orientation, converts CMYK in its own "
        "way, and reads no HEIC or TIFF. `resnet serve` reads photos as training did.");
  }
  return folder;
}

}  // namespace resnet
