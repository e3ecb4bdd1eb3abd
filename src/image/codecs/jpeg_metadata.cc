#include "image/codecs/jpeg_metadata.h"

#include "image/codecs/codecs.h"

// Written here because libjpeg can only copy a file by coding its blocks again, which changes every file.
namespace resnet {
namespace {

using namespace std::string_view_literals;

constexpr uint32_t kFirstRestart = 0xD0, kLastRestart = 0xD7;
constexpr uint32_t kStartOfImage = 0xD8, kEndOfImage = 0xD9, kStartOfScan = 0xDA;
constexpr uint32_t kApp0 = 0xE0, kApp14 = 0xEE, kComment = 0xFE;
/// A byte of 0xFF is no marker if one of these follows it.
constexpr uint32_t kStuffing = 0x00, kFill = 0xFF;
constexpr size_t kMarkerBytes = 2, kLengthBytes = 2;

/// Where the next marker other than a restart begins, or npos.
size_t find_marker(std::string_view file, size_t from) {
  for (size_t at = file.find('\xFF', from); at < file.size() - 1; at = file.find('\xFF', at + 1)) {
    const uint32_t code = ByteReader{file}.u8(at + 1);
    const bool is_restart = code >= kFirstRestart && code <= kLastRestart;
    if (code != kStuffing && code != kFill && !is_restart) return at;
  }
  return std::string_view::npos;
}

/// What is kept of a segment's content. JFIF's and Adobe's headers tell a decoder the colour space.
std::optional<std::string> needed_part(uint32_t code, std::string_view content) {
  constexpr size_t kJfifBytes = 14, kAdobeBytes = 12;
  constexpr std::string_view kNoThumbnail = "\0\0"sv;  // its width and height, which end JFIF's header
  if (code == kApp0 && content.starts_with("JFIF\0"sv) && content.size() >= kJfifBytes)
    return std::string(content.substr(0, kJfifBytes - kNoThumbnail.size())).append(kNoThumbnail);
  if (code == kApp14 && content.starts_with("Adobe")) return std::string(content.substr(0, kAdobeBytes));
  const bool is_metadata = code >= kApp0 && code <= kComment;
  return is_metadata ? std::nullopt : std::optional(std::string(content));
}

std::string marker(uint32_t code) { return {'\xFF', static_cast<char>(code)}; }

std::string segment(uint32_t code, const std::string& content) {
  const size_t length = kLengthBytes + content.size();
  return marker(code) + static_cast<char>(length >> 8) + static_cast<char>(length) + content;
}

}  // namespace

std::optional<std::string> without_metadata(std::string_view jpeg) {
  const ByteReader reader = {.bytes = jpeg, .big_endian = true};
  std::string bare = marker(kStartOfImage);
  if (!jpeg.starts_with(bare)) return std::nullopt;
  for (size_t at = find_marker(jpeg, kMarkerBytes); at != std::string_view::npos;) {
    const uint32_t code = reader.u8(at + 1);
    if (code == kEndOfImage) return bare + marker(kEndOfImage);
    const size_t length = reader.u16(at + kMarkerBytes);
    const size_t end = at + kMarkerBytes + length;
    if (length < kLengthBytes || end > jpeg.size()) return std::nullopt;
    const std::string_view content = jpeg.substr(at + kMarkerBytes + kLengthBytes, length - kLengthBytes);
    if (const std::optional<std::string> kept = needed_part(code, content)) bare += segment(code, *kept);
    at = find_marker(jpeg, end);
    if (code == kStartOfScan) bare += jpeg.substr(end, at - end);
  }
  return std::nullopt;
}

}  // namespace resnet
