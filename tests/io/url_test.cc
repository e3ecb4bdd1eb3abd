#include "io/url.h"

#include <gtest/gtest.h>

namespace resnet {
namespace {

using namespace std::string_view_literals;

TEST(Url, EscapesAllButUnreservedCharacters) {
  EXPECT_EQ(url_escaped("aZ9-._~ /+%é\0"sv), "aZ9-._~%20%2F%2B%25%C3%A9%00");
  EXPECT_EQ(url_escaped("abc"sv.substr(0, 0)), "");
}

TEST(Url, UnescapesOnlyWholeEscapes) {
  EXPECT_EQ(url_unescaped("%c3%A9%00+%zz%4"), "é\0+%zz%4"sv);
  EXPECT_EQ(url_unescaped("abc"sv.substr(0, 0)), "");
}

}  // namespace
}  // namespace resnet
