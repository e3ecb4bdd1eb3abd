#include "report/html.h"

#include <fmt/core.h>

#include "core/error.h"
#include "io/file.h"
#include "io/text.h"
#include "report/style.h"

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

std::string clipped_name(std::string_view name) {
  return fmt::format(R"(<bdi class="name" title="{0}">{0}</bdi>)", escape_html(name));
}

std::string html_page(std::string_view title, std::string_view body) {
  return fmt::format(R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1"><meta name="generator" content="resnet">
<title>{}</title><style>{}</style></head>
<body>{}</body></html>
)",
                     escape_html(title), kReportStyle, body);
}

void require_writable_report(const std::string& path) {
  if (is_folder(path)) fail_usage("--report {} is a folder; name a file, such as report.html", path);
  require_writable_folder(parent_path(path));
}

}  // namespace resnet
