#pragma once

#include <set>
#include <string>

#include "graph/graph.h"

/// A network as two parts: the body, which makes the features, and the classifier, which reads them.
namespace resnet {

inline constexpr const char* kFeaturesInput = "features";

/// With the same values, and no outputs or updates.
Graph without_outputs(const Graph& graph);

/// The pruned graph of one output alone, without updates.
Graph only_output(const Graph& graph, const std::string& output);

/// An inference graph that takes its images as float32, whatever its preprocessing makes.
Graph with_float_images(const Graph& inference);

/// The length of a row of its `kFeaturesOutput`.
int64_t feature_width(const Graph& graph);

/// The variables that an inference graph's features depend on. Throws Error if it names no features.
std::set<std::string> body_variables(const Graph& inference);

/// Whether it is [batch, rows, columns, channels]. Tokens, and what has been pooled, have a height of 1.
bool is_feature_map(const Type& type);
/// Empty if there is none.
Value last_feature_map(Graph& graph);

/// For each value of `graph`, whether it depends on the images other than through `features`.
std::vector<bool> needs_body(const Graph& graph, ValueId features);

/// Of a graph as it was traced for training: the last value that stands between the images and `logits`
/// before anything is trained or drawn at random. It may be the images themselves.
ValueId last_frozen_value(const Graph& graph, ValueId logits);

/// `graph` with `features` fed through `kFeaturesInput`, a row for each example, rather than computed.
/// Throws Error if the images are needed even so.
Graph without_body(const Graph& graph, ValueId features);

}  // namespace resnet
