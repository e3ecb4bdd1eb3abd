#pragma once

#include <functional>
#include <memory>
#include <string>

#include "io/byte_range.h"
#include "io/file.h"

namespace resnet {

/// Adds a range of a remote file to `bytes`, as far as the file goes, and returns the file's size.
using RangeDownload = std::function<int64_t(ByteRange range, std::string& bytes)>;

/// A reader of a remote file that never changes. It downloads the small pieces that a read touches, and keeps
/// them in `folder` for any later process. `name` is for messages.
std::shared_ptr<const FileReader> read_in_pieces(const std::string& name, const std::string& folder,
                                                 const RangeDownload& download);

}  // namespace resnet
