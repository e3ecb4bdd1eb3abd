#include "io/text.h"

#include <fmt/core.h>
#include <openssl/evp.h>
#include <unicode/bytestream.h>
#include <unicode/locid.h>
#include <unicode/normalizer2.h>
#include <unicode/unistr.h>
#include <unicode/ustring.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <charconv>
#include <climits>
#include <new>

namespace resnet {
namespace {

bool is_utf8(std::string_view bytes) {
  UErrorCode status = U_ZERO_ERROR;
  u_strFromUTF8(nullptr, 0, nullptr, bytes.data(), static_cast<int32_t>(bytes.size()), &status);
  return status != U_INVALID_CHAR_FOUND;
}

/// `encoding` is one of ICU's names. What is no character in it becomes U+FFFD.
std::string transcode_to_utf8(std::string_view bytes, const char* encoding) {
  const icu::UnicodeString characters(bytes.data(), static_cast<int32_t>(bytes.size()), encoding);
  if (characters.isBogus()) throw std::bad_alloc();
  std::string text;
  return characters.toUTF8String(text);
}

bool has_utf16_mark(std::string_view bytes) {
  return bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
}

std::string decode_by_mark(std::string_view bytes) {
  constexpr std::string_view kUtf8Mark = "\uFEFF";
  if (bytes.starts_with(kUtf8Mark)) return to_utf8(bytes.substr(kUtf8Mark.size()));
  if (!has_utf16_mark(bytes)) return to_utf8(bytes);
  bytes.remove_suffix(bytes.size() % 2);  // half a character, such as a line end that a shell appended
  return transcode_to_utf8(bytes, "UTF-16");
}

bool is_safe_to_print(UChar32 code) {
  const bool is_control = code < 0x20 || (code >= 0x7F && code < 0xA0);
  const bool reorders_text = (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069);
  return !is_control && !reorders_text;
}

std::string normalized(std::string_view bytes, const icu::Normalizer2* (*normalizer_of)(UErrorCode&)) {
  UErrorCode status = U_ZERO_ERROR;
  const icu::Normalizer2* normalizer = normalizer_of(status);
  std::string text;
  icu::StringByteSink sink(&text);
  if (U_SUCCESS(status))
    normalizer->normalizeUTF8(/*options=*/0, to_utf8(bytes), sink, /*edits=*/nullptr, status);
  if (U_FAILURE(status)) throw std::bad_alloc();
  return text;
}

}  // namespace

std::string to_utf8(std::string_view bytes) {
  return is_utf8(bytes) ? std::string(bytes) : transcode_to_utf8(bytes, "windows-1252");
}

std::string decode_text(std::string_view bytes, std::string_view origin) {
  std::string text = decode_by_mark(bytes);
  if (trim(text).find('\0') == std::string_view::npos) return text;
  const std::string cause =
      "has zero bytes, as UTF-32 does, or UTF-16 without a byte-order mark; save it as UTF-8";
  throw UnreadableText(origin.empty() ? cause : fmt::format("{}: {}", origin, cause));
}

bool is_unicode(std::string_view bytes) { return has_utf16_mark(bytes) || is_utf8(bytes); }

std::string normalize_name(std::string_view bytes) {
  // Nearly every name is ASCII, and a list may have millions.
  if (std::ranges::all_of(bytes, isascii)) return std::string(bytes);
  return normalized(bytes, icu::Normalizer2::getNFCInstance);
}

std::string fold_name(std::string_view bytes) {
  return normalized(bytes, icu::Normalizer2::getNFKCCasefoldInstance);
}

std::string printable(std::string_view bytes) {
  std::string text;
  for (size_t end = 0; end < bytes.size();) {
    const size_t begin = end;
    UChar32 code = 0;                         // negative for stray bytes
    U8_NEXT(bytes, end, bytes.size(), code);  // NOLINT(bugprone-inc-dec-in-conditions)
    const std::string_view character = bytes.substr(begin, end - begin);
    if (is_safe_to_print(code)) {
      text += character;
    } else {
      for (const uint8_t byte : character) text += fmt::format("\\x{:02x}", byte);
    }
  }
  return text;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpaces[] = {" ",      "\t",     "\r",     "\n",     "\u00A0",
                                          "\u200B", "\u202F", "\u3000", "\uFEFF", {"\0", 1}};
  const auto is_visible = [](char c) { return c > ' ' && c <= '~'; };
  for (size_t before = 0;
       !text.empty() && before != text.size() && !(is_visible(text.front()) && is_visible(text.back()));) {
    before = text.size();
    for (std::string_view space : kSpaces) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::string shell_word(std::string_view text) {
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:,@+=";
  if (!text.empty() && text.find_first_not_of(kPlain) == std::string_view::npos) return std::string(text);
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? R"('\'')" : std::string(1, c);
  return word + "'";
}

std::string lower_ascii(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) {
    if (c >= 'A' && c <= 'Z') c += 'a' - 'A';
  }
  return lower;
}

std::string lower_case(std::string_view text) {
  std::string lower;
  return icu::UnicodeString::fromUTF8(text).toLower(icu::Locale::getRoot()).toUTF8String(lower);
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

std::optional<std::string> from_base64(std::string text) {
  // OpenSSL reads only whole groups of four letters, in the standard alphabet.
  text.erase(text.find_last_not_of('=') + 1);
  // Looking for a letter is far quicker than rewriting, and most texts have none of these.
  const auto has = [&](char letter) { return text.find(letter) != std::string::npos; };
  for (const char skipped : {'\n', '\r', ' ', '='}) {
    if (has(skipped)) std::erase(text, skipped);
  }
  if (has('-')) std::ranges::replace(text, '-', '+');
  if (has('_')) std::ranges::replace(text, '_', '/');
  const size_t size = text.size() * 3 / 4;
  const size_t groups = (text.size() + 3) / 4;
  text.resize(groups * 4, 'A');  // zero bits, which are cut off again
  if (text.size() > INT_MAX) return std::nullopt;
  std::string bytes(groups * 3, '\0');
  const int decoded =
      EVP_DecodeBlock(reinterpret_cast<uint8_t*>(bytes.data()), reinterpret_cast<const uint8_t*>(text.data()),
                      static_cast<int>(text.size()));
  if (decoded != std::ssize(bytes)) return std::nullopt;
  bytes.resize(size);
  return bytes;
}

}  // namespace resnet
