#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace resnet {

/// A JPEG file with only what decoding needs: no EXIF, XMP, IPTC, colour profile, comment or thumbnail, and
/// nothing after the image's end. It decodes to the same pixels as stored, but has lost any orientation.
/// Nothing if the file's segments do not lead to an end marker.
std::optional<std::string> without_metadata(std::string_view jpeg);

}  // namespace resnet
