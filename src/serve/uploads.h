#pragma once

#include <string>
#include <string_view>
#include <vector>

/// Image files as browsers send them.
namespace resnet::serve {

bool is_data_uri(std::string_view text);
/// Throws BadImage.
std::string content_of_data_uri(std::string_view uri);

struct Form {
  std::vector<std::string> files;
  std::string top_k;  ///< the field of that name, or empty
};

bool is_form(std::string_view content_type);
/// Reads multipart/form-data. A part is a file if it has a file name, or holds an image or a data: URI.
/// Throws Refusal unless there are from one to `max_files`.
Form parse_form(std::string_view content_type, std::string_view body, int max_files);

}  // namespace resnet::serve
