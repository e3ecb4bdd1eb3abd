#pragma once

#include "data/sources/files/file_facts.h"
#include "data/sources/files/listing.h"

/// From the labels that folders and lists give to the classes of a data set.
namespace resnet {

/// Sets the class names in `contents` and each file's label, and lists what keeps a file from having one.
/// `main` is the listing of the training split, if that is read.
void name_classes(const DataRequest& request, const Listings& listings, const Listing& main,
                  FilesOfSplits& splits, Contents& contents);

/// A class that the data has must have an image to learn it from. One that only the labels file has need not.
void require_usable_classes(const FilesOfSplits& splits, const Listing& training, Contents& contents);

}  // namespace resnet
