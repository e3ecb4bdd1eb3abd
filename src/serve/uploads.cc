#include "serve/uploads.h"

#include <cstring>

#include "image/codecs/decode.h"
#include "io/text.h"
#include "io/url.h"
#include "serve/refusal.h"

namespace resnet::serve {
namespace {

constexpr size_t kAbsent = std::string_view::npos;
constexpr std::string_view kLineEnd = "\r\n";

[[noreturn]] void refuse_form(std::string_view cause) {
  refuse(Code::InvalidArgument, "Malformed multipart body: {}", cause);
}

// Unlike string_view::find, it takes linear time on any bytes.
size_t find(std::string_view text, std::string_view wanted) {
  const void* found = memmem(text.data(), text.size(), wanted.data(), wanted.size());
  return found == nullptr ? kAbsent : static_cast<const char*>(found) - text.data();
}

std::string_view boundary_of(std::string_view content_type) {
  constexpr std::string_view kKey = "boundary=";
  const size_t at = lower_ascii(content_type).find(kKey);
  std::string_view value = at == kAbsent ? "" : content_type.substr(at + kKey.size());
  const bool quoted = value.starts_with('"');
  if (quoted) value.remove_prefix(1);
  value = value.substr(0, value.find_first_of(quoted ? "\"" : "; \t"));
  if (value.empty())
    refuse_form("its Content-Type names no boundary; leave that header to the library that makes the form");
  return value;
}

/// `part` is the rest of its boundary's line, its headers, an empty line, and its content.
void add_part(std::string_view part, int max_files, Form& form) {
  constexpr std::string_view kEndOfHeaders = "\r\n\r\n";
  constexpr size_t kMaxHeaderBytes = 8 << 10;
  const size_t end = find(part.substr(0, kMaxHeaderBytes), kEndOfHeaders);
  if (end == kAbsent) refuse_form("the headers of a part do not end within 8 KiB");
  const std::string headers = lower_ascii(part.substr(0, end));
  const std::string_view content = part.substr(end + kEndOfHeaders.size());
  const auto has = [&](std::string_view text) { return headers.find(text) != kAbsent; };
  // A file input that was left empty is sent as a file without a name.
  const bool has_file_name =
      (has("filename=") || has("filename*=")) && !(content.empty() && has("filename=\"\""));
  if (has_file_name || sniff_format(content) || is_data_uri(content)) {
    if (std::ssize(form.files) == max_files)
      refuse(Code::InvalidArgument, "there are more files than the {} of --max_instances", max_files);
    form.files.emplace_back(content);
  } else if (has("name=\"top_k\"") || has("name=top_k")) {
    form.top_k = trim(content);
  }
}

}  // namespace

bool is_data_uri(std::string_view text) { return lower_ascii(text.substr(0, 5)) == "data:"; }

std::string content_of_data_uri(std::string_view uri) {
  const size_t comma = uri.find(',');
  if (comma == kAbsent) throw BadImage("its data: URI has no comma");
  std::string content = url_unescaped(uri.substr(comma + 1));
  if (!lower_ascii(uri.substr(0, comma)).ends_with(";base64")) return content;
  std::optional<std::string> decoded = from_base64(std::move(content));
  if (!decoded) throw BadImage("its data: URI is not valid base64");
  return std::move(*decoded);
}

bool is_form(std::string_view content_type) { return lower_ascii(content_type).starts_with("multipart/"); }

Form parse_form(std::string_view content_type, std::string_view body, int max_files) {
  const std::string delimiter = fmt::format("{}--{}", kLineEnd, boundary_of(content_type));
  // Takes what precedes the next delimiter off the body, and the delimiter too.
  const auto take_part = [&] {
    const size_t end = find(body, delimiter);
    if (end == kAbsent) refuse_form("it is cut short, or has another boundary than its Content-Type");
    const std::string_view part = body.substr(0, end);
    body.remove_prefix(end + delimiter.size());
    return part;
  };
  const std::string_view opening = std::string_view(delimiter).substr(kLineEnd.size());
  if (body.starts_with(opening)) {
    body.remove_prefix(opening.size());
  } else {
    take_part();  // a preamble
  }
  Form form;
  while (!body.starts_with("--")) add_part(take_part(), max_files, form);
  if (form.files.empty())
    refuse(Code::InvalidArgument, "the form holds no file; send one as in `curl -F file=@photo.jpg`");
  return form;
}

}  // namespace resnet::serve
