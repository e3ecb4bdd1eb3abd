#pragma once

#include <map>
#include <string>

namespace resnet {

/// The metadata of a checkpoint or a serving file, in today's format, whichever release wrote it. Its
/// checksum is not renewed, so check that first. Throws on metadata that no release writes.
std::map<std::string, std::string> upgrade_checkpoint_metadata(std::map<std::string, std::string> metadata);

}  // namespace resnet
