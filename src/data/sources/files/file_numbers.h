#pragma once

#include "data/sources/files/file_facts.h"
#include "data/sources/files/listing.h"

/// Labels that are numbers.
namespace resnet {

/// For `TargetKind::Numbers`: sets the columns' names in `contents`, and each file's numbers. A list gives
/// them, or the names of folders or files.
void read_numbers(const DataRequest& request, const Listings& listings, FilesOfSplits& splits,
                  Contents& contents);

/// Where no task was named: throws Error if so many of `labels` are fractions that they cannot be meant as
/// classes, and else posts a notice if there are some.
void account_for_fractions(const std::set<std::string>& labels, const std::string& origin);

}  // namespace resnet
