#include "io/text.h"

#include <fmt/core.h>
#include <utf8proc.h>

#include <openssl/evp.h>
#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <memory>
#include <new>

namespace resnet {
namespace {

struct Character {
  int32_t code = -1;  ///< negative for a byte that is no UTF-8
  size_t bytes = 1;
};

Character first_character(std::string_view text) {
  int32_t code = -1;
  const auto bytes = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &code);
  return bytes > 0 ? Character{code, static_cast<size_t>(bytes)} : Character{};
}

void append_character(std::string& text, int32_t code) {
  uint8_t bytes[4];
  text.append(reinterpret_cast<const char*>(bytes), utf8proc_encode_char(code, bytes));
}

bool is_utf8(std::string_view bytes) {
  while (!bytes.empty()) {
    const Character next = first_character(bytes);
    if (next.code < 0) return false;
    bytes.remove_prefix(next.bytes);
  }
  return true;
}

std::string from_windows_1252(std::string_view bytes) {
  // Where it differs from Latin-1: bytes 80 to 9F.
  constexpr std::u16string_view kUpper = u"€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8DŽ\x8F\x90‘’“”•–—˜™š›œ\x9DžŸ";
  static_assert(kUpper.size() == 32);
  std::string text;
  for (const uint8_t byte : bytes)
    append_character(text, byte >= 0x80 && byte < 0xA0 ? kUpper[byte - 0x80] : byte);
  return text;
}

std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit = [&](size_t at) -> int32_t {
    if (at + 1 >= bytes.size()) return 0;
    return static_cast<uint8_t>(bytes[at + !big_endian]) << 8 | static_cast<uint8_t>(bytes[at + big_endian]);
  };
  std::string text;
  for (size_t at = 0; at + 1 < bytes.size(); at += 2) {
    int32_t code = unit(at);
    if (code >> 10 == 0x36 && unit(at + 2) >> 10 == 0x37) {
      at += 2;
      code = 0x10000 + ((code & 0x3FF) << 10 | (unit(at) & 0x3FF));
    }
    append_character(text, code >> 11 == 0x1B ? 0xFFFD : code);
  }
  return text;
}

}  // namespace

std::string to_utf8(std::string_view bytes) {
  return is_utf8(bytes) ? std::string(bytes) : from_windows_1252(bytes);
}

std::string decode_text(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE")) return from_utf16(bytes.substr(2), false);
  if (bytes.starts_with("\xFE\xFF")) return from_utf16(bytes.substr(2), true);
  if (bytes.starts_with("\xEF\xBB\xBF")) return to_utf8(bytes.substr(3));
  // Unmarked UTF-16 shows by the zero half of its ASCII characters, which no other text has.
  size_t zeros[2] = {};
  const size_t sample = std::min<size_t>(bytes.size(), 4096);
  for (size_t at = 0; at < sample; ++at) zeros[at % 2] += bytes[at] == '\0';
  if (std::max(zeros[0], zeros[1]) * 8 > sample) return from_utf16(bytes, zeros[0] > zeros[1]);
  return to_utf8(bytes);
}

std::string normalize_name(std::string_view bytes) {
  if (std::ranges::all_of(bytes, [](uint8_t byte) { return byte < 0x80; })) return std::string(bytes);
  const std::string text = to_utf8(bytes);
  uint8_t* composed = nullptr;
  const auto size = utf8proc_map(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &composed,
                                 static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE));
  const std::unique_ptr<uint8_t, decltype(&std::free)> owner(composed, std::free);
  if (size < 0) throw std::bad_alloc();
  return {reinterpret_cast<const char*>(composed), static_cast<size_t>(size)};
}

std::string printable(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const auto [code, size] = first_character(bytes);
    const bool reorders_text = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
    if (code < 0x20 || (code >= 0x7F && code < 0xA0) || reorders_text) {
      for (const uint8_t byte : bytes.substr(0, size)) text += fmt::format("\\x{:02x}", byte);
    } else {
      text += bytes.substr(0, size);
    }
    bytes.remove_prefix(size);
  }
  return text;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpaces[] = {" ",      "\t",     "\r",     "\n",     "\u00A0",
                                          "\u200B", "\u202F", "\u3000", "\uFEFF", {"\0", 1}};
  for (size_t before = 0; before != text.size();) {
    before = text.size();
    for (std::string_view space : kSpaces) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::string lower_ascii(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  }
  return lower;
}

std::vector<std::string_view> split_lines(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of("\r\n"), text.size());
    lines.push_back(text.substr(0, end));
    text.remove_prefix(std::min(text.size(), end + (text.substr(end, 2) == "\r\n" ? 2 : 1)));
  }
  return lines;
}

std::vector<std::string> split_list(std::string_view text) {
  std::vector<std::string> parts;
  for (size_t begin = 0; begin < text.size();) {
    const size_t end = std::min(text.find_first_of(", ", begin), text.size());
    if (end > begin) parts.emplace_back(text.substr(begin, end - begin));
    begin = end + 1;
  }
  return parts;
}

std::optional<int64_t> parse_integer(std::string_view text, int base) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

std::string base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<uint8_t*>(text.data()), reinterpret_cast<const uint8_t*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  return text;
}

}  // namespace resnet
