#pragma once

#include <cstdint>
#include <string>

#include "formats/archive.h"

namespace resnet {

/// An archive may unpack to `ratio` times its own size, or to `floor_bytes` if that is more.
/// Each file and folder counts for a disk block besides its bytes.
struct UnpackLimits {
  int64_t ratio = 100;
  int64_t floor_bytes = int64_t{256} << 20;
  int64_t entries = 20'000'000;
  /// What must stay free on the disk.
  int64_t spare_bytes = int64_t{64} << 20;
};

/// Unpacks the archive `path` into the empty local `folder`, with a notice for whatever it leaves out.
/// Throws Error if it is damaged, passes a limit, or has a path or a link that leads outside it. Nothing is
/// ever written outside `folder`, which is the caller's to remove after a failure.
void unpack_archive(const std::string& path, const std::string& folder,
                    ArchiveReader::Mode mode = ArchiveReader::Mode::Entries, const UnpackLimits& limits = {});

}  // namespace resnet
