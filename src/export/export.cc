#include "export/export.h"

#include <unistd.h>

#include <algorithm>
#include <ctime>

#include "core/error.h"
#include "core/machine.h"
#include "core/shape.h"
#include "export/onnx.h"
#include "export/portable_graph.h"
#include "export/saved_model.h"
#include "export/signatures.h"
#include "io/file.h"

namespace resnet {
namespace {

// A folder that no server takes for a version, removed unless it is published.
class Draft {
 public:
  explicit Draft(std::string base)
      : base_(std::move(base)),
        path_(join_path(is_remote(base_) ? cache_folder("uploads") : base_,
                        fmt::format("temp-{}-{}", std::time(nullptr), getpid()))) {
    make_folders(path_);
  }
  ~Draft() {
    try {
      if (!is_folder(path_)) return;
      for (const std::string& name : list_folder(path_)) remove_file(file(name));
      remove_file(path_);
    } catch (const IoError&) {
      return;  // the failure that brought us here is the one to report
    }
  }
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  std::string file(const std::string& name) const { return join_path(path_, name); }

  std::string publish() const {
    const std::vector<ExportedVersion> versions = exported_versions(base_);
    const int64_t highest = versions.empty() ? 0 : versions.back().number;
    for (int64_t last = std::max<int64_t>(std::time(nullptr) - 1, highest); last < INT64_MAX; ++last) {
      std::string folder = join_path(base_, std::to_string(last + 1));
      if (is_remote(folder)) {
        if (upload_to(folder)) return folder;
        continue;
      }
      try {
        rename_file(path_, folder);
        return folder;
      } catch (const IoError&) {
        // Another export may just have taken that number.
        if (!file_info(folder) || !is_folder(path_)) throw;
      }
    }
    fail("{}: no version can follow this one; use another --export_dir", versions.back().folder);
  }

 private:
  // Cloud Storage renames no folder, but each file is a whole model. The first claims the number, and it is
  // the serving file if there is one.
  bool upload_to(const std::string& folder) const {
    std::vector<std::string> names = list_folder(path_);
    std::ranges::stable_partition(names, [](const std::string& name) { return name == kServingFile; });
    return std::ranges::all_of(
        names, [&](const std::string& name) { return upload_new_file(file(name), join_path(folder, name)); });
  }

  std::string base_, path_;
};

}  // namespace

void require_exportable(const CheckpointInfo& model, const ExportOptions& options) {
  if (options.saved_model || options.onnx) {
    constexpr int64_t kLargestMessage = 2'100'000'000;
    const Graph graph = portable_graph(model);
    int64_t bytes = 0;
    for (const Variable& variable : graph.variables())
      bytes += element_count(variable.type.shape) * int64_t{sizeof(float)};
    if (bytes > kLargestMessage)
      fail("weights of {} pass the 2 GiB of a SavedModel or ONNX file; pass --format safetensors",
           format_bytes(bytes));
  }
  require_writable_folder(options.export_dir);
}

std::string export_model(const Checkpoint& model, const Probe& probe, const ExportOptions& options) {
  require_exportable(model, options);
  const Draft draft(options.export_dir);
  if (options.saved_model)
    write_file(draft.file("saved_model.pb"), saved_model_file(model, options.predict_takes_bytes));
  if (options.onnx) write_file(draft.file("model.onnx"), onnx_file(model));
  if (options.safetensors) {
    std::map<std::string, std::string> settings;
    if (trained_on_synthetic_data(model)) settings["use_synthetic_data"] = "true";
    if (options.predict_takes_bytes) settings[kPredictTakesBytes] = "true";
    // --tta takes its views from these.
    for (const char* name : {"random_flip", "vertical_flip", "quarter_turns"}) {
      if (model.settings.contains(name)) settings[name] = model.settings.at(name);
    }
    write_serving_file(draft.file(kServingFile), model, probe, settings);
  }
  return draft.publish();
}

}  // namespace resnet
