#include "core/context.h"
#include "io/file.h"
#include "io/piece_cache.h"
#include "io/sha256.h"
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

TEST(PieceCache, CountsItsOwnFilesAgainstTheCapacity) {
  constexpr int kCapacity = 1000, kPieceBytes = 100;
  const TempDir folder;
  const ContextScope scope({.cache_dir = folder.path()});
  PieceCache cache(kCapacity);
  for (int piece = 0; piece < 30; ++piece) {
    cache.open(std::to_string(piece), [] { return std::string(kPieceBytes, 'x'); });
    uintmax_t bytes = 0;
    for (const auto& file : std::filesystem::directory_iterator(folder / "pieces")) bytes += file.file_size();
    EXPECT_GT(bytes, kPieceBytes);
    EXPECT_LE(bytes, kCapacity) << "after piece " << piece;
  }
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

TEST(Sha256, GivesThePublishedVector) {
  EXPECT_EQ(sha256("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

}  // namespace
}  // namespace resnet
