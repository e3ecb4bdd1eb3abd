#include "formats/safetensors.h"

#include "support/errors.h"
#include "support/files.h"

namespace resnet {
namespace {

std::string error_of_safetensors(const std::string& header, size_t data_bytes) {
  const TempDir dir;
  const uint64_t length = header.size();
  const std::string start(reinterpret_cast<const char*>(&length), sizeof length);
  return error_of([&] { read_safetensors(dir.write("f", start + header + std::string(data_bytes, '\0'))); });
}

std::string listed(const std::string& name, const std::string& shape, const std::string& range,
                   const std::string& type = "F32") {
  return '"' + name + R"(":{"dtype":")" + type + R"(","shape":[)" + shape + R"(],"data_offsets":[)" + range +
         "]}";
}

TEST(Safetensors, ScalarsEmptyTensorsAndHalvesSurviveARoundTrip) {
  const TempDir dir;
  const std::map<std::string, Tensor> tensors = {{"scalar", Tensor(DType::I64, {}, {-5})},
                                                 {"empty", Tensor(DType::F32, {0, 3})},
                                                 {"half", Tensor(DType::BF16, {1, 3}, {1, -2, 0.5})}};
  std::vector<TensorEntry> entries;
  entries.reserve(tensors.size());
  for (const auto& [name, tensor] : tensors) entries.push_back({name, tensor.dtype(), tensor.shape()});
  write_safetensors(dir / "f", {{"key", "value"}}, entries,
                    [&](const std::string& name) { return tensors.at(name); });
  const Safetensors read = read_safetensors(dir / "f");
  EXPECT_EQ(read.metadata.at("key"), "value");
  EXPECT_EQ(read.tensors.at("scalar").at(0), -5);
  EXPECT_EQ(read.tensors.at("empty").shape(), (Shape{0, 3}));
  EXPECT_EQ(read.tensors.at("half").at(1), -2);
}

TEST(Safetensors, EachKindOfBadHeaderIsNamedBeforeAnythingIsAllocated) {
  const std::string a = listed("a", "2", "0,8");
  EXPECT_EQ(error_of_safetensors("{" + a + "}", 8), "no error");
  const std::vector<std::tuple<std::string, size_t, std::string>> cases = {
      {"{" + a + "}", 7, "cut short by 1"},
      {"{" + a + "}", 9, "1 bytes follow"},
      {"{" + a + "," + a + "}", 8, "lists 'a' twice"},
      {"{" + a + "," + listed("b", "2", "4,12") + "}", 12, "overlaps"},
      {"{" + listed("a", "3", "0,8") + "}", 8, "does not fit its shape"},
      {"{" + listed("a", "-2", "0,8") + "}", 8, "no whole number"},
      {"{" + listed("a", "2", "0,18446744073709551615") + "}", 8, "no whole number"},
      {"{" + listed("a", "1000000000000", "0,4000000000000") + "}", 8, "cut short"},
      {"{" + listed("a", "4294967296,4294967296", "0,0") + "}", 0, "tensor 'a'"},
      {"{" + listed("a", "2", "0,2", "F8_E5M2") + "}", 2, "F8_E5M2"},
      {R"({"__metadata__":{"n":1}})", 0, "header is damaged"},
      {R"({"a":3})", 0, "header is damaged"},
      {std::string(100000, '['), 0, "nested too deeply"},
      {"[]", 0, "no JSON object"}};
  for (const auto& [header, data_bytes, message] : cases) {
    EXPECT_THAT(error_of_safetensors(header, data_bytes), HasSubstr(message)) << header.substr(0, 100);
  }
}

}  // namespace
}  // namespace resnet
