#include <cstring>

#include "core/error.h"
#include "core/random.h"
#include "core/shape.h"
#include "data/classes.h"
#include "data/sources/readers.h"
#include "image/codecs/decode.h"

namespace resnet {
namespace {

constexpr const char* kOrigin = "the input function";

class CustomSource : public Source {
 public:
  CustomSource(std::string split, std::function<InputImage(int64_t)> read)
      : split_(std::move(split)), read_(std::move(read)) {}

  Example read(int64_t index) const override {
    InputImage image;
    try {
      image = read_(index);
    } catch (const std::exception& error) {
      fail("{}: {}", name(index), error.what());
    }
    if (image.pixels.size() == 0) return {.file = std::move(image.file)};
    const Shape& shape = image.pixels.shape();
    if (image.pixels.dtype() != DType::U8 || shape.size() != 3 || (shape[2] != 1 && shape[2] != 3) ||
        shape[0] * shape[1] > kMaxImagePixels)
      fail("{}: pixels must be U8 [height, width, 1 or 3], and these are {}", name(index), to_string(shape));
    Image pixels({static_cast<int>(shape[0]), static_cast<int>(shape[1]), static_cast<int>(shape[2])});
    std::memcpy(pixels.row(0), image.pixels.bytes().data(), image.pixels.size());
    return {.pixels = pixels};
  }

  std::string name(int64_t index) const override { return fmt::format("{} example {}", split_, index); }

 private:
  std::string split_;
  std::function<InputImage(int64_t)> read_;
};

// A sample of the images stands for all of them, in the fingerprint and in `shapes`.
DataSplit custom_split(const std::string& name, const Examples& examples, const Input& input,
                       ShapeTally& shapes) {
  constexpr int64_t kSampled = 64;
  if (!examples.labels.empty() && !examples.read) fail("{}: its {} examples have no `read`", kOrigin, name);
  DataSplit split = {std::make_shared<CustomSource>(name, examples.read),
                     Targets::of_classes(examples.labels)};
  std::vector<uint64_t> keys = {hash_name(input.version)};
  for (int64_t index = 0; index < split.size(); ++index) {
    if (examples.labels[index] < 0 || examples.labels[index] >= std::ssize(input.classes))
      fail("{}: has the label {}, but there are {} classes", split.name(index), examples.labels[index],
           input.classes.size());
    if (index % ceil_div(split.size(), kSampled) != 0) continue;
    const Example example = split.source->read(index);
    const std::optional<Image>& pixels = example.pixels;
    keys.push_back(content_key(
        pixels ? std::string_view(reinterpret_cast<const char*>(pixels->row(0)), pixels->shape().values())
               : example.file));
    try {
      shapes.add(pixels ? pixels->shape() : read_header(example.file).shape);
    } catch (const BadImage&) {
      continue;  // whoever comes to read it reports it
    }
  }
  split.fingerprint = fingerprint_of(split, keys);
  return split;
}

}  // namespace

std::optional<Contents> open_custom_input(const DataRequest& request) {
  const Input input = request.options.input({request.options.data_dir});
  Dataset dataset = {.kind = "the program's own"};
  for (const std::string& name : input.classes) dataset.class_names.push_back(class_name(name));
  if (class_positions(dataset.class_names).size() != input.classes.size())
    fail("{}: gives one class name twice", kOrigin);
  if (request.for_evaluation() && input.validation.labels.empty())
    fail("{}: gives no validation examples to score", kOrigin);
  ShapeTally shapes;
  dataset.train = custom_split("training", input.train, input, shapes);
  dataset.validation = custom_split("validation", input.validation, input, shapes);
  dataset.image_shape = shapes.uniform();
  return Contents{.dataset = std::move(dataset), .origin = kOrigin};
}

}  // namespace resnet
