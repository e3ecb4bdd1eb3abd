#pragma once

#include <string>
#include <vector>

/// The 1,000 classes of ImageNet-1k, in the order of every model's logits.
namespace resnet {

/// "tench", "goldfish" and so on. All differ.
std::vector<std::string> imagenet_names();
/// "n01440764", "n01443537" and so on, as the data set's folders are called.
std::vector<std::string> imagenet_synsets();

}  // namespace resnet
