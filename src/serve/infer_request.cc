#include "serve/infer_request.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/shape.h"
#include "io/text.h"
#include "serve/refusal.h"
#include "serve/uploads.h"

namespace resnet::serve {
namespace {

template <class... Args>
[[noreturn]] void wrong(const InferTensor& tensor, fmt::format_string<Args...> format, Args&&... args) {
  refuse(Code::InvalidArgument, "input '{:.100}': {}", tensor.name,
         fmt::format(format, std::forward<Args>(args)...));
}

// In a double, which no shape overflows.
void require_count(const InferTensor& tensor, size_t count) {
  constexpr size_t kMostAxes = 4;
  if (tensor.shape.size() > kMostAxes) wrong(tensor, "its shape has more than {} axes", kMostAxes);
  double expected = 1;
  for (const int64_t size : tensor.shape) {
    if (size < 1) wrong(tensor, "each size in its shape must be at least 1, not {}", size);
    expected *= static_cast<double>(size);
  }
  if (expected != static_cast<double>(count))
    wrong(tensor, "its shape {} is not that of the {} elements given", to_string(tensor.shape), count);
}

void require_few_files(const InferTensor& tensor, const Limits& limits) {
  if (std::ssize(tensor.texts) > limits.max_instances)
    wrong(tensor, "there are more instances than the {} of --max_instances", limits.max_instances);
}

// Each follows its length, in four bytes.
void unpack_texts(InferTensor& tensor, std::string_view raw, const Limits& limits) {
  while (!raw.empty()) {
    uint32_t length = 0;
    raw.copy(reinterpret_cast<char*>(&length), sizeof length);
    if (raw.size() < sizeof length + length)
      wrong(tensor, "element {} is cut short", tensor.texts.size() + 1);
    tensor.texts.emplace_back(raw.substr(sizeof length, length));
    raw.remove_prefix(sizeof length + length);
    require_few_files(tensor, limits);
  }
}

PredictInput files_of(InferTensor& tensor, const Limits& limits) {
  if (!tensor.numbers.empty()) wrong(tensor, "BYTES are image files, not numbers");
  if (tensor.raw) unpack_texts(tensor, *tensor.raw, limits);
  require_few_files(tensor, limits);
  require_count(tensor, tensor.texts.size());
  if (!tensor.shape.empty() && tensor.shape[0] != std::ssize(tensor.texts))
    wrong(tensor, "image files must have the shape [batch] or [batch, 1], not {}", to_string(tensor.shape));
  for (std::string& file : tensor.texts) {
    if (sniff_format(file) || is_data_uri(file)) continue;
    // If it is not base64 either, the decoder says what it is.
    if (std::optional<std::string> decoded = from_base64(file)) file = std::move(*decoded);
  }
  return {.files = std::move(tensor.texts)};
}

void unpack_numbers(InferTensor& tensor, std::string_view raw, const Limits& limits) {
  if (tensor.datatype == "UINT8") {
    require_room_as_floats(std::ssize(raw), limits);
    const std::span bytes(reinterpret_cast<const uint8_t*>(raw.data()), raw.size());
    tensor.numbers.assign(bytes.begin(), bytes.end());
    return;
  }
  if (raw.size() % sizeof(float) != 0) wrong(tensor, "{} bytes are no whole number of FP32", raw.size());
  tensor.numbers.resize(raw.size() / sizeof(float));
  raw.copy(reinterpret_cast<char*>(tensor.numbers.data()), raw.size());
}

PredictInput numbers_of(InferTensor& tensor, const Limits& limits) {
  if (!tensor.texts.empty()) wrong(tensor, "{} holds numbers; send image files as BYTES", tensor.datatype);
  const auto is_byte = [](float value) {
    return value >= 0 && value <= UINT8_MAX && value == std::floor(value);
  };
  if (tensor.datatype == "UINT8" && !std::ranges::all_of(tensor.numbers, is_byte))
    wrong(tensor, "UINT8 holds whole numbers from 0 to 255");
  if (tensor.raw) unpack_numbers(tensor, *tensor.raw, limits);
  require_count(tensor, tensor.numbers.size());
  if (tensor.name != "images" && tensor.name != "input")
    wrong(tensor, "name it 'images' for pixels from 0 to 255, or 'input' for normalised ones");
  return {.key = tensor.name, .shape = tensor.shape, .numbers = std::move(tensor.numbers)};
}

}  // namespace

PredictInput input_of(InferTensor tensor, const Limits& limits) {
  if (tensor.raw && !(tensor.numbers.empty() && tensor.texts.empty()))
    wrong(tensor, "it has both listed and raw elements");
  if (tensor.datatype == "BYTES") return files_of(tensor, limits);
  if (tensor.datatype == "UINT8" || tensor.datatype == "FP32") return numbers_of(tensor, limits);
  wrong(tensor, "its datatype must be BYTES, UINT8 or FP32, not '{:.20}'", tensor.datatype);
}

void require_plain_output(std::string_view parameter) {
  if (parameter == "classification" || parameter == "shared_memory_region")
    refuse(Code::InvalidArgument, "the parameter '{}' is not served; leave it out", parameter);
}

}  // namespace resnet::serve
