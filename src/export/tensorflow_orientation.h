#pragma once

#include "export/tensorflow_nodes.h"

namespace resnet::tf {

/// The `pixels` of a JPEG or PNG `file`, uint8 [H, W, C], turned as its EXIF says. As in our own decoder,
/// damaged EXIF turns nothing. For the body of a function, once.
Output add_orientation(Graph& graph, NodeWriter& nodes, const Output& file, const Output& pixels);

}  // namespace resnet::tf
