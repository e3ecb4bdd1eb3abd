#pragma once

#include <functional>

#include "export/tensorflow_nodes.h"
#include "image/preprocessing.h"

namespace resnet::tf {

/// Adds to the graph's library a function from one image file to its pixels, and returns its name as an
/// attribute.
Attribute define_image_function(Graph& graph, const std::string& name,
                                const std::function<Output(NodeWriter& nodes, const Output& file)>& body);

Attribute list_of_type(DataType type);

/// One file's pixels as uint8 [H, W, C], by the preprocessing's pixel rules as far as TensorFlow's decoders
/// allow: they hold for PNG, but a GIF loses its transparency. For the body of a function, once.
Output add_decoding(Graph& graph, NodeWriter& nodes, const Output& file, const Preprocessing& preprocessing);

}  // namespace resnet::tf
