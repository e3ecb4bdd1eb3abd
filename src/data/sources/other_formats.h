#pragma once

#include <string>
#include <string_view>

#include "data/sources/inventory.h"

/// Formats that hold images and are not read, so that they can be refused by name.
namespace resnet {

/// Whether the name is that of a Parquet file, a pickle or the like.
bool has_other_format(std::string_view name);

/// Throws an Error that names the format and the way to convert it, if `path` has one of them.
void refuse_other_format(const std::string& path);

/// Whether there are image files in or below `folder`, beyond a few pictures for a README.
bool holds_image_files(const Folder& folder);

/// If `folder` holds no image files, but other formats, archives or folders of shards, throws an Error that
/// says what to do with them.
void refuse_packed_folder(const Folder& folder);

}  // namespace resnet
