#pragma once

#include <string>
#include <vector>

namespace resnet {

/// A model's classes as the data calls them. Only ImageNet's have other spellings: data may give their names,
/// their synsets, or else their numbers.
std::vector<std::string> spelled_as_in(const std::vector<std::string>& data,
                                       const std::vector<std::string>& model);

}  // namespace resnet
