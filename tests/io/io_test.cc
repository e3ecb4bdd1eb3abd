#include "io/file.h"
#include "io/sha256.h"
#include "io/text.h"
#include "io/writer_lock.h"
#include "support/errors.h"
#include "support/files.h"

namespace resnet {
namespace {

using namespace std::string_view_literals;
using testing::ElementsAre;

TEST(AtomicWriter, LeavesTheOldFileUntilItCommits) {
  const TempDir folder;
  const std::string path = folder.write("file", "old");
  {
    AtomicWriter abandoned(path);
    abandoned.write("new"sv);
    EXPECT_EQ(read_file(path), "old");
  }
  EXPECT_THAT(list_folder(folder.path()), ElementsAre("file"));
  write_file(path, "new");
  EXPECT_EQ(read_file(path), "new");
}

TEST(Files, ErrorsNameTheFileAndTheCause) {
  const TempDir folder;
  const std::string path = folder.write("file", "12345");
  EXPECT_THAT(error_of([&] { read_file(folder / "absent"); }), HasSubstr(folder / "absent"));
  EXPECT_THAT(error_of([&] { read_file(path, 4); }), HasSubstr(path));
  EXPECT_THAT(error_of([&] { FileReader(path).read(3, int64_t{1} << 50); }), HasSubstr(path));
  EXPECT_THAT(error_of([&] { require_writable_folder(path + "/below"); }), HasSubstr(path));
}

TEST(WriterLock, AdmitsOneAtATime) {
  const TempDir folder;
  std::optional<WriterLock> first = WriterLock::try_acquire(folder / "lock");
  EXPECT_TRUE(first.has_value());
  EXPECT_FALSE(WriterLock::try_acquire(folder / "lock").has_value());
  first.reset();
  EXPECT_TRUE(WriterLock::try_acquire(folder / "lock").has_value());
}

TEST(Text, EveryUsualEncodingGivesTheSameUtf8) {
  for (const std::string_view bytes : {"caf\xC3\xA9,1"sv, "\xEF\xBB\xBF\x63\x61\x66\xC3\xA9,1"sv,
                                       "caf\xE9,1"sv, "\xFF\xFE\x63\0a\0f\0\xE9\0,\0\x31\0"sv,
                                       "\xFE\xFF\0c\0a\0f\0\xE9\0,\0\x31"sv, "c\0a\0f\0\xE9\0,\0\x31\0"sv})
    EXPECT_EQ(decode_text(bytes), "café,1") << printable(bytes);
  EXPECT_EQ(to_utf8("\x80"), "€");
  EXPECT_EQ(normalize_name("cafe\xCC\x81"), "café");
}

TEST(Text, LinesSpacesAndControlCharacters) {
  EXPECT_THAT(split_lines("a\r\nb\rc\n\nd"), ElementsAre("a", "b", "c", "", "d"));
  EXPECT_EQ(trim("\xC2\xA0 a b\t\0"sv), "a b");
  EXPECT_THAT(printable("a\x1B[2J\n"), testing::StrCaseEq("a\\x1b[2J\\x0a"));
}

TEST(Sha256, GivesThePublishedVector) {
  EXPECT_EQ(sha256("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

}  // namespace
}  // namespace resnet
