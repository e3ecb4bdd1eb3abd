#pragma once

#include "export/signatures.h"
#include "serve/options.h"
#include "serve/refusal.h"

/// What a request sends, and how it becomes a model's images. These throw Refusal.
namespace resnet::serve {

/// A request's one input: image files, or numbers.
struct PredictInput {
  std::string signature;  ///< empty for the default
  std::string key;        ///< empty if the request names none
  Shape shape;
  std::vector<std::string> files;  ///< each may also be a data: URI
  std::vector<float> numbers;
};

/// Call it before narrower numbers are widened.
inline void require_room_as_floats(int64_t count, const Limits& limits) {
  if (count <= limits.max_body_bytes / int64_t{sizeof(float)}) return;
  refuse(Code::ResourceExhausted, "as float32, the {} values pass the {} bytes of --max_body_bytes", count,
         limits.max_body_bytes);
}

InputKind kind_of(const PredictInput& input, const Signature& signature);

/// Also checks the shape.
int64_t count_images(const PredictInput& input, InputKind kind, const ImageShape& image);

/// Float32 images from 0 to 255. It changes `numbers`, and refuses those that are on another scale.
std::vector<Tensor> split_numbers(std::span<float> numbers, InputKind kind,
                                  const Preprocessing& preprocessing);

}  // namespace resnet::serve
