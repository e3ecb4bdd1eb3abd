#include "formats/unpack.h"

#include <fmt/core.h>

#include "support/errors.h"
#include "support/files.h"

namespace resnet {
namespace {

constexpr size_t kTarBlock = 512;

/// A tar file of `count` files of one block each.
std::string tar_of(int count) {
  constexpr size_t kSizeAt = 124, kChecksumAt = 148;
  std::string tar;
  for (int i = 0; i < count; ++i) {
    std::string header = std::to_string(i);
    header.resize(kTarBlock);
    header.replace(kSizeAt, 11, fmt::format("{:011o}", kTarBlock));
    header.replace(kChecksumAt, 8, 8, ' ');
    unsigned checksum = 0;
    for (const uint8_t byte : header) checksum += byte;
    header.replace(kChecksumAt, 7, fmt::format("{:07o}", checksum));
    tar += header + std::string(kTarBlock, 'x');
  }
  return tar + std::string(2 * kTarBlock, '\0');
}

TEST(Unpack, EachLimitIsFoundInTheHeadersBeforeAnythingIsWritten) {
  const TempDir source;
  const TempDir target;
  const std::string path = source.write("a.tar", tar_of(3));
  const auto unpack = [&](const UnpackLimits& limits) {
    return error_of([&] { unpack_archive(path, target.path(), ArchiveReader::Mode::Entries, limits); });
  };
  EXPECT_THAT(unpack({.entries = 2}), HasSubstr("limit of 2 entries"));
  EXPECT_THAT(unpack({.ratio = 2, .floor_bytes = 0}), HasSubstr("2 times its size"));
  EXPECT_THAT(unpack({.spare_bytes = int64_t{1} << 60}), HasSubstr("free on the cache's disk"));
  EXPECT_TRUE(list_folder(target.path()).empty());

  unpack_archive(path, target.path(), ArchiveReader::Mode::Entries,
                 {.ratio = 4, .floor_bytes = 0, .entries = 3});
  EXPECT_EQ(read_file(join_path(target.path(), "2")), std::string(kTarBlock, 'x'));
}

}  // namespace
}  // namespace resnet
