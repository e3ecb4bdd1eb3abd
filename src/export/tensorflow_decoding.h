#pragma once

#include "export/tensorflow_nodes.h"
#include "image/preprocessing.h"

namespace resnet::tf {

/// One file's upright pixels as uint8 [H, W, C], as our own decoder gives them. A file that TensorFlow would
/// read otherwise fails the call. For the body of a function, once.
Output add_decoding(Graph& graph, NodeWriter& nodes, const Output& file, const Preprocessing& preprocessing);

}  // namespace resnet::tf
