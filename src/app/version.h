#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace resnet {

/// The release, such as "0.1.0".
std::string_view version();
/// The commit that was built, or "unknown".
std::string_view commit();
/// Each optional part, and whether this build has it.
std::vector<std::pair<std::string, bool>> build_options();
/// Such as "with XLA, without MPI".
std::string describe_build();
/// The line that --version prints.
std::string describe_release();

}  // namespace resnet
