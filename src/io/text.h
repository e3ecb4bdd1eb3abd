#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "resnet/error.h"

/// Text as people's programs save it. Nothing here depends on the locale.
namespace resnet {

/// Text that cannot be read without a guess, which could silently be wrong.
class UnreadableText : public Error {
 public:
  using Error::Error;
};

/// `bytes` if they are UTF-8, else their reading as Windows-1252. The result is always UTF-8.
std::string to_utf8(std::string_view bytes);

/// A text file's content in UTF-8, without a byte-order mark. Also reads UTF-16 that has such a mark.
/// Throws UnreadableText, which names any `origin`, if there are zero bytes in the text.
std::string decode_text(std::string_view bytes, std::string_view origin = {});

/// Whether `decode_text` needs no guess at the encoding: `bytes` are UTF-8, or have UTF-16's mark.
bool is_unicode(std::string_view bytes);

/// `to_utf8`, then Unicode's composed form (NFC): macOS and Linux spell an accent differently.
std::string normalize_name(std::string_view bytes);

/// The same for names that differ only in letter case or width.
std::string fold_name(std::string_view bytes);

/// Safe to show on one line of a terminal: control characters and stray bytes become \xNN.
std::string printable(std::string_view bytes);

/// Quoted if need be, so that a shell takes it as one word.
std::string shell_word(std::string_view text);

/// Without the white space at either end, no-break and zero-width spaces and padding zeros included.
std::string_view trim(std::string_view text);

std::string lower_ascii(std::string_view text);
/// The same for UTF-8 in any script.
std::string lower_case(std::string_view text);

/// Lines ended by LF, CRLF or CR, without their ends.
std::vector<std::string_view> split_lines(std::string_view text);

/// The parts of "a,b c", without empty ones.
std::vector<std::string> split_list(std::string_view text);

/// The whole of `text` as an integer.
std::optional<int64_t> parse_integer(std::string_view text, int base = 10);

/// With padding, in the standard alphabet.
std::string base64(std::string_view bytes);

/// Reads the standard or the URL-safe alphabet, with or without padding, spaces and line breaks. Nothing if
/// `text` holds another character.
std::optional<std::string> from_base64(std::string text);

}  // namespace resnet
