#pragma once

#include <string>

#include "formats/safetensors.h"
#include "io/http.h"

namespace resnet {

/// Makes `path` a safetensors file of the `wanted` tensors of a remote one, which must never change. It
/// appears only once whole; until then the bytes are in `path` + ".incomplete", where a later call resumes.
/// One caller at a time. Returns false if the whole file should be downloaded instead: all of it is wanted,
/// or the server sends no parts. Throws HttpError.
bool download_excerpt(const HttpRequest& request, const TensorFilter& wanted, const std::string& path,
                      const Progress& progress);

}  // namespace resnet
