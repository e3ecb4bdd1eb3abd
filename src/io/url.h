#pragma once

#include <string>
#include <string_view>

namespace resnet {

/// Fit for one part of a URL's path or query: all but letters, digits and "-._~" become %NN.
std::string url_escaped(std::string_view text);

/// Undoes `url_escaped`. A '%' without two hexadecimal digits stands for itself, and so does '+'.
std::string url_unescaped(std::string_view text);

}  // namespace resnet
