// Seeded properties: whatever is written is read back.
#include <algorithm>

#include "core/random.h"
#include "formats/image_record.h"
#include "formats/safetensors.h"
#include "formats/tfrecord.h"
#include "io/text.h"
#include "support/files.h"

namespace resnet {
namespace {

std::string any_bytes(Random& random, int64_t most) {
  std::string bytes(random.below(most + 1), '\0');
  std::ranges::generate(bytes, [&] { return static_cast<char>(random.bits()); });
  return bytes;
}

TEST(RoundTrip, AnyExampleSurvivesItsRecordAndNoFlippedBitDoes) {
  Random random({1});
  for (int trial = 0; trial < 500; ++trial) {
    const ImageRecord written = {any_bytes(random, 20'000), static_cast<int64_t>(random.bits()),
                                 any_bytes(random, 9), any_bytes(random, 200), any_bytes(random, 30)};
    std::string record = frame_record(serialize_image_record(written, 1, 2));
    const ImageRecord read = parse_image_record(record_payload(record).value_or("")).value_or(ImageRecord());
    const auto fields = [](const ImageRecord& r) {
      return std::tie(r.encoded, r.label, r.synset, r.text, r.filename);
    };
    ASSERT_TRUE(fields(read) == fields(written)) << trial;
    record[random.below(trial % 2 == 0 ? 12 : std::ssize(record))] ^= static_cast<char>(1 << random.below(8));
    ASSERT_FALSE(record_payload(record)) << trial;
  }
}

TEST(RoundTrip, AnyTensorsAndMetadataSurviveSafetensors) {
  const TempDir folder;
  Random random({2});
  for (int trial = 0; trial < 100; ++trial) {
    Safetensors written;
    std::vector<TensorEntry> entries;
    for (int64_t left = random.below(6); left > 0; --left) {
      Shape shape(random.below(4));
      std::ranges::generate(shape, [&] { return random.below(5); });
      Tensor tensor(static_cast<DType>(random.below(8)), shape);
      for (int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, random.uniform(-300, 300));
      const std::string name = std::to_string(left) + to_utf8(any_bytes(random, 12));
      written.tensors[name] = tensor;
      written.metadata[name] = to_utf8(any_bytes(random, 50));
      entries.push_back({name, tensor.dtype(), shape});
    }
    write_safetensors(folder / "file", written.metadata, entries,
                      [&](const std::string& name) { return written.tensors.at(name); });
    const Safetensors read = read_safetensors(folder / "file");
    ASSERT_EQ(read.metadata, written.metadata) << trial;
    ASSERT_EQ(read.tensors.size(), written.tensors.size()) << trial;
    for (const auto& [name, tensor] : written.tensors) {
      const Tensor& back = read.tensors.at(name);
      ASSERT_TRUE(back.dtype() == tensor.dtype() && back.shape() == tensor.shape() &&
                  std::ranges::equal(back.bytes(), tensor.bytes()))
          << trial;
    }
  }
}

}  // namespace
}  // namespace resnet
