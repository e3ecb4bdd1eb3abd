#include "io/url.h"

#include <curl/curl.h>

#include <memory>
#include <new>

namespace resnet {
namespace {

using CurlText = std::unique_ptr<char, decltype(&curl_free)>;

}  // namespace

std::string url_escaped(std::string_view text) {
  if (text.empty()) return {};  // curl would look for a terminating zero
  const CurlText escaped(curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
  if (!escaped) throw std::bad_alloc();
  return escaped.get();
}

std::string url_unescaped(std::string_view text) {
  if (text.empty()) return {};
  int size = 0;
  const CurlText plain(curl_easy_unescape(nullptr, text.data(), static_cast<int>(text.size()), &size),
                       curl_free);
  if (!plain) throw std::bad_alloc();
  return {plain.get(), static_cast<size_t>(size)};
}

}  // namespace resnet
