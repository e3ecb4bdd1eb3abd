#include "train/report/html.h"

#include <fmt/core.h>

#include "io/text.h"

namespace resnet {

std::string escape_html(std::string_view bytes) {
  std::string html;
  for (char c : printable(bytes)) {
    if (std::string_view("&<>\"'").find(c) == std::string_view::npos) {
      html += c;
    } else {
      html += fmt::format("&#{};", static_cast<int>(c));
    }
  }
  return html;
}

std::string jpeg_data_url(std::string_view jpeg) { return "data:image/jpeg;base64," + base64(jpeg); }

}  // namespace resnet
