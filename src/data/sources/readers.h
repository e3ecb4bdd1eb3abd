#pragma once

#include <optional>
#include <string>

#include "data/sources/contents.h"

/// One reader for each kind of data. The table in readers.cc says when each is asked.
///
/// A reader gives nothing if the data is of another kind, and throws Error if it is its own but cannot be
/// used. When the request is for evaluation, it may leave the training split empty.
namespace resnet {

std::optional<Contents> open_synthetic(const DataRequest& request);
std::optional<Contents> open_custom_input(const DataRequest& request);
std::optional<Contents> open_bigtable(const DataRequest& request);
std::optional<Contents> open_cifar(const DataRequest& request);
std::optional<Contents> open_idx(const DataRequest& request);
std::optional<Contents> open_shards(const DataRequest& request);
std::optional<Contents> open_webdataset(const DataRequest& request);
/// Class folders and CSV lists.
std::optional<Contents> open_image_files(const DataRequest& request);

/// What the first reader to know the data makes of it. An archive is first unpacked into the cache.
Contents open_any_kind(const DataRequest& request);

/// Throws the Error that `path` holds none of these, and lists what it might hold.
[[noreturn]] void fail_unknown_data(const std::string& path);

}  // namespace resnet
