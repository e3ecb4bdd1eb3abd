#include "io/text.h"

#include <gmock/gmock.h>

#include "support/errors.h"

namespace resnet {
namespace {

using namespace std::string_view_literals;
using testing::ElementsAre;

enum class ByteOrder { LittleEndian, BigEndian };
constexpr ByteOrder kByteOrders[] = {ByteOrder::LittleEndian, ByteOrder::BigEndian};

std::string utf16(std::u16string_view units, ByteOrder order) {
  std::string bytes;
  for (const char16_t unit : units) {
    const char low = static_cast<char>(unit & 0xFF);
    const char high = static_cast<char>(unit >> 8);
    bytes += order == ByteOrder::LittleEndian ? std::string{low, high} : std::string{high, low};
  }
  return bytes;
}

TEST(DecodeText, Utf8LosesOnlyItsMark) {
  EXPECT_EQ(decode_text("café,猫🐈\r\n"), "café,猫🐈\r\n");
  EXPECT_EQ(decode_text("\uFEFFcafé,猫🐈\r\n"), "café,猫🐈\r\n");
  EXPECT_EQ(decode_text("\uFEFF"), "");
  EXPECT_EQ(decode_text(""), "");
}

TEST(DecodeText, Utf16IsReadInTheByteOrderOfItsMark) {
  for (const ByteOrder order : kByteOrders) {
    EXPECT_EQ(decode_text(utf16(u"\uFEFFcafé,猫🐈\r\n", order)), "café,猫🐈\r\n");
    EXPECT_EQ(decode_text(utf16(u"\uFEFF猫", order)), "猫");
  }
}

TEST(DecodeText, Utf16WithoutAMarkAndUtf32AreRefusedByName) {
  for (const ByteOrder order : kByteOrders) {
    EXPECT_THAT(error_of([&] { decode_text(utf16(u"ねこ\n1.jpg,ねこ\n", order), "a.csv"); }),
                testing::AllOf(HasSubstr("a.csv: "), HasSubstr("UTF-16"), HasSubstr("save it as UTF-8")));
  }
  EXPECT_THAT(error_of([] { decode_text("\xFF\xFE\0\0x\0\0\0y\0\0\0"sv); }), HasSubstr("UTF-32"));
}

TEST(DecodeText, DamagedUtf16KeepsWhatIsWhole) {
  for (const ByteOrder order : kByteOrders) {
    EXPECT_EQ(decode_text(utf16(u"\uFEFFa\xD83Dz\xDC08", order)), "a\uFFFDz\uFFFD");
    EXPECT_EQ(decode_text(utf16(u"\uFEFFa,b", order) + "\n"), "a,b");  // as `echo >> list` leaves it
  }
}

TEST(DecodeText, WhatIsNotUtf8IsWindows1252Throughout) {
  EXPECT_EQ(decode_text("caf\xE9,1"), "café,1");
  EXPECT_EQ(decode_text("\uFEFFcaf\xE9,1"), "café,1");
  EXPECT_EQ(decode_text("é, é, é, é and \xE9"), "Ã©, Ã©, Ã©, Ã© and é");
}

TEST(DecodeText, PaddingZerosOrAnotherEncodingsMarkChangeNothing) {
  EXPECT_EQ(decode_text("photos/1.jpg,daisy\n\0\0"sv), "photos/1.jpg,daisy\n\0\0"sv);
  EXPECT_EQ(decode_text("+/v8.jpg,a"), "+/v8.jpg,a");  // UTF-7's
}

TEST(ToUtf8, EveryByteOfWindows1252HasACharacter) {
  std::string bytes;
  for (int byte = 0x80; byte <= 0xA1; ++byte) bytes += static_cast<char>(byte);
  // The five that it leaves undefined are the control characters of the same number.
  EXPECT_EQ(to_utf8(bytes), "€\u0081‚ƒ„…†‡ˆ‰Š‹Œ\u008DŽ\u008F\u0090‘’“”•–—˜™š›œ\u009DžŸ\u00A0¡");
  EXPECT_EQ(to_utf8("\0\x1A\x1C\x7F\xFF"sv), "\0\x1A\x1C\x7Fÿ"sv);
}

TEST(ToUtf8, SurrogatesAndOverlongFormsAreNotUtf8) {
  EXPECT_EQ(to_utf8("\xED\xA0\x80"), "í\u00A0€");
  EXPECT_EQ(to_utf8("\xC0\xAF"), "À¯");
  EXPECT_EQ(to_utf8("\uFFFD"), "\uFFFD");
}

TEST(NormalizeName, ComposesAccentsAndKeepsLigatures) {
  EXPECT_EQ(normalize_name("cafe\u0301"), "caf\u00E9");
  EXPECT_EQ(normalize_name("caf\xE9"), "caf\u00E9");
  EXPECT_EQ(normalize_name("\uFB01sh"), "\uFB01sh");
}

TEST(Printable, EscapesControlsStrayBytesAndChangesOfDirection) {
  EXPECT_EQ(printable("a\x1B[2J\n"), "a\\x1b[2J\\x0a");
  EXPECT_EQ(printable("é猫\xE7\x8Cz\xFF"), "é猫\\xe7\\x8cz\\xff");
  EXPECT_EQ(printable("\u0085\u2028"), "\\xc2\\x85\\xe2\\x80\\xa8");
}

TEST(Base64, ReadsEitherAlphabetWithOrWithoutPaddingAndLineBreaks) {
  EXPECT_EQ(base64("\xFB\xFF\0a"sv), "+/8AYQ==");
  for (const char* text : {"+/8AYQ==", "-_8AYQ", " +/8\r\nAYQ=\n"})
    EXPECT_EQ(from_base64(text), "\xFB\xFF\0a"sv) << text;
  EXPECT_EQ(from_base64("YWI="), "ab");
  EXPECT_EQ(from_base64("YWJj"), "abc");
  EXPECT_EQ(from_base64(""), "");
}

TEST(Base64, RefusesAnyOtherCharacter) {
  for (const char* text : {"?", "YW*j", "YWJj\t\t\t\t", "YWé", "data:image/png;base64,YWJj"})
    EXPECT_EQ(from_base64(text), std::nullopt) << text;
}

TEST(Text, LinesAndSpaces) {
  EXPECT_THAT(split_lines("a\r\nb\rc\n\nd"), ElementsAre("a", "b", "c", "", "d"));
  EXPECT_EQ(trim("\xC2\xA0 a b\t\0"sv), "a b");
}

}  // namespace
}  // namespace resnet
