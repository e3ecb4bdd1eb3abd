#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

namespace resnet {

/// The metadata of a checkpoint or a serving file, in today's format, whichever release wrote it. Its
/// checksum is not renewed, so check that first. Throws on metadata that no release writes.
std::map<std::string, std::string> upgrade_checkpoint_metadata(std::map<std::string, std::string> metadata);

/// The ends of runs that were made longer, which formats 1 to 3 listed in a checkpoint's progress.
std::set<int64_t> steps_kept_by_release(const std::map<std::string, std::string>& progress);

}  // namespace resnet
