#pragma once

#include "data/sources/files/file_facts.h"
#include "data/sources/lists/list.h"

/// A reading is accepted only if it explains what is there. These throw an Error about whatever is left over
/// and could change the answer, with the evidence and the flag that settles it.
namespace resnet {

/// Files that give the images other values than their classes, and images that pair off with others.
/// With no listing, any file that gives them values.
void account_for_data(const DataRequest& request, const Listings& listings, ListReader& reader);

/// Classes that may be none: a folder such as no_label, or one odd value in a column of labels.
void account_for_classes(const FilesOfSplits& splits, const Listing& main);

}  // namespace resnet
