#pragma once

#include "data/sources/lists/list.h"

namespace resnet {

/// Whether `count` is enough of `images` to matter.
bool is_many(size_t count, int64_t images);

/// Throws an Error if a file that no reader has claimed gives the images values other than their classes,
/// folders or splits. With no listing, any values are others.
void refuse_leftover_files(const DataRequest& request, const Listings& listings, ListReader& reader);

}  // namespace resnet
