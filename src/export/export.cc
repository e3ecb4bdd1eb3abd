#include "export/export.h"

#include "core/error.h"
#include "core/machine.h"
#include "core/shape.h"
#include "export/draft.h"
#include "export/onnx.h"
#include "export/portable_graph.h"
#include "export/saved_model.h"
#include "io/file.h"
#include "tasks/task.h"

namespace resnet {

void require_exportable(const CheckpointInfo& model, const ExportOptions& options) {
  if (options.saved_model || options.onnx) {
    constexpr int64_t kLargestMessage = 2'100'000'000;
    const Graph graph = portable_graph(model, outputs_of(model));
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
    write_file(draft.file(kSavedModelFile), saved_model_file(model, options.predict_takes_bytes));
  if (options.onnx) {
    write_file(draft.file(kOnnxFile), onnx_file(model));
    write_file(draft.file(kOnnxWithPreprocessingFile), onnx_file(model, OnnxInput::AnySize));
  }
  if (options.safetensors)
    write_serving_file(draft.file(kServingFile), model, probe, options.predict_takes_bytes);
  return draft.publish();
}

}  // namespace resnet
