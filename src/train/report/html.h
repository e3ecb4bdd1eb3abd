#pragma once

#include <string>
#include <string_view>

namespace resnet {

/// Any bytes as text that is safe between tags and in a quoted attribute.
std::string escape_html(std::string_view bytes);

std::string jpeg_data_url(std::string_view jpeg);

}  // namespace resnet
