#pragma once

#include "graph/trace.h"
#include "image/preprocessing.h"
#include "resnet/model.h"

namespace resnet {

/// The names by which every inference graph is fed and read. Checkpoints store them.
inline constexpr const char* kImagesInput = "images";       ///< U8 or F32 [batch, H, W, C], from 0 to 255
inline constexpr const char* kLogitsOutput = "logits";      ///< F32 [batch, classes]
inline constexpr const char* kFeaturesOutput = "features";  ///< F32 [batch, width], if the model names them
/// F32 [batch, rows, columns], in a model that remembers patches: how far each is from those.
inline constexpr const char* kDistancesOutput = "distances";

/// A model function with all that it needs to become a graph.
struct Network {
  ModelFunction function;
  ModelContext context;
  Type images;                  ///< of `kImagesInput`, with `kBatch` first
  Normalization normalization;  ///< none by default
};

/// The type of `kImagesInput` for batches that `preprocessing` makes.
Type images_type(const Preprocessing& preprocessing);

/// Adds the images, their normalisation and the model to the trace's graph. Checks what the model returns.
ModelOutputs trace_network(const Network& network, Trace& trace);

/// From `kImagesInput` to `kLogitsOutput` and `kFeaturesOutput`.
Graph inference_graph(const Network& network);

/// The value in an inference graph that the model function took: its images, normalised.
ValueId normalized_images(const Graph& inference, const Normalization& normalization);

/// The number of values in the graph's variables, moving statistics and training state aside.
int64_t parameter_count(const Graph& graph);

}  // namespace resnet
