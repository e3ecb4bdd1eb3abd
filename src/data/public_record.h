#pragma once

#include "data/provenance.h"

/// An export goes to others, who must not be able to tell from it whether a photo was trained on.
namespace resnet {

/// `record` without the keys of any images. It still tells how labels were numbered, and what share was held
/// out.
std::string public_record(std::string_view record);

/// Whether there were training images, and `public_record` has left their keys out.
inline bool are_withheld(const TrainedImages& images) { return images.keys.empty() && !images.complete; }

}  // namespace resnet
