#pragma once

#include <string>
#include <string_view>

#include "io/output.h"

namespace resnet {

/// Any bytes as text that is safe between tags and in a quoted attribute.
std::string escape_html(std::string_view bytes);

std::string jpeg_data_url(std::string_view jpeg);

/// Cut to the room that it has, with the whole name as a tooltip.
std::string clipped_name(std::string_view name);

/// A whole page, which can load nothing and run no script. `body` is HTML.
std::string html_page(std::string_view title, std::string_view body);

/// What `html_page` makes.
extern const OutputKind kReport;

}  // namespace resnet
