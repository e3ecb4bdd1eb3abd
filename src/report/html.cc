#include "report/html.h"

#include <fmt/core.h>

#include "io/text.h"
#include "report/style.h"

namespace resnet {
namespace {

constexpr std::string_view kGeneratorTag = R"(<meta name="generator" content="resnet">)";

bool is_our_page(const FileReader& file) {
  constexpr size_t kHeadBytes = 512;
  return first_bytes(file, kHeadBytes).find(kGeneratorTag) != std::string::npos;
}

}  // namespace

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
<meta name="viewport" content="width=device-width, initial-scale=1">{}
<title>{}</title><style>{}</style></head>
<body>{}</body></html>
)",
                     kGeneratorTag, escape_html(title), kReportStyle, body);
}

const OutputKind kReport = {"a report", is_our_page};

}  // namespace resnet
