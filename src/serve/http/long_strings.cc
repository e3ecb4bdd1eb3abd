#include "serve/http/long_strings.h"

namespace resnet::serve {
namespace {

constexpr size_t kLeastLength = 1024;
constexpr size_t kNone = std::string_view::npos;

// Printable ASCII with no escape, which stands for itself. The loop has no exit, so that it takes vectors.
bool is_plain(std::string_view text) {
  uint8_t others = 0;
  for (const char c : text) others |= static_cast<uint8_t>(static_cast<int8_t>(c) < ' ' || c == '\\');
  return others == 0;
}

size_t closing_quote(std::string_view json, size_t opening) {
  size_t quote = json.find('"', opening + 1);
  const auto is_escaped = [&] { return (quote - json.find_last_not_of('\\', quote - 1)) % 2 == 0; };
  while (quote != kNone && is_escaped()) quote = json.find('"', quote + 1);
  return quote;
}

}  // namespace

LongStrings::LongStrings(std::string_view json) : json_(json) {
  size_t copied = 0;
  int64_t number = 0;
  for (size_t opening = json.find('"'); opening != kNone; ++number) {
    const size_t closing = closing_quote(json, opening);
    if (closing == kNone) break;
    const std::string_view text = json.substr(opening + 1, closing - opening - 1);
    if (text.size() >= kLeastLength && is_plain(text)) {
      taken_.push_back({number, text});
      rest_ += json.substr(copied, opening + 1 - copied);
      copied = closing;
    }
    opening = json.find('"', closing + 1);
  }
  if (!taken_.empty()) rest_ += json.substr(copied);
}

void LongStrings::restore(std::string& parsed) {
  if (!taken_.empty() && taken_.front().number == parsed_) {
    parsed = taken_.front().text;
    restored_ += parsed.size();
    taken_.pop_front();
  }
  ++parsed_;
}

}  // namespace resnet::serve
