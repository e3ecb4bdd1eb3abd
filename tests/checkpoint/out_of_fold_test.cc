#include "checkpoint/serving_file.h"
#include "io/file.h"
#include "support/errors.h"
#include "support/files.h"

namespace resnet {
namespace {

/// Of three images and two classes.
Checkpoint with_answers(const TempDir& dir) {
  Checkpoint model = {{.classes = {"cat", "dog"}, .preprocessing = cifar10_preprocessing()},
                      join_path(dir.path(), "solved.safetensors"),
                      {{"w", Tensor(DType::F32, {2})}}};
  Graph& graph = model.inference;
  graph.set_output("logits", graph.input("images", {DType::F32, {kBatch, 2}}) *
                                 graph.variable({.name = "w", .type = {DType::F32, {2}}}));
  model.out_of_fold = OutOfFoldAnswers{"0f1e", {0, 2, 5}, Tensor(DType::F32, {3, 2}, {1, 2, 3, 4, 5, 6.25})};
  return model;
}

TEST(OutOfFoldAnswers, SurviveARewriteAndAreNoVariables) {
  const TempDir dir;
  const Checkpoint written = with_answers(dir);
  rewrite_checkpoint(written);
  rewrite_checkpoint(read_checkpoint(written.path));
  const Checkpoint read = read_checkpoint(written.path);
  const OutOfFoldAnswers& answers = read.out_of_fold.value();
  EXPECT_EQ(answers.fingerprint, "0f1e");
  EXPECT_THAT(answers.examples, testing::ElementsAre(0, 2, 5));
  EXPECT_EQ(answers.logits.at(5), 6.25);
  EXPECT_EQ(read.tensors.size(), 1);
}

TEST(OutOfFoldAnswers, AreUnderTheChecksum) {
  const TempDir dir;
  const Checkpoint written = with_answers(dir);
  rewrite_checkpoint(written);
  const std::span<const std::byte> logits = written.out_of_fold.value().logits.bytes();
  std::string file = read_file(written.path);
  file.at(file.find(std::string_view(reinterpret_cast<const char*>(logits.data()), logits.size()))) ^= 1;
  write_file(written.path, file);
  EXPECT_THAT(error_of([&] { read_checkpoint(written.path); }), HasSubstr("fails its checksum"));
}

TEST(OutOfFoldAnswers, NeedARowForEachExample) {
  const TempDir dir;
  Checkpoint written = with_answers(dir);
  written.out_of_fold.value().examples.push_back(6);
  rewrite_checkpoint(written);
  EXPECT_THAT(error_of([&] { read_checkpoint(written.path); }), HasSubstr("/out_of_fold/logits"));
}

TEST(OutOfFoldAnswers, StayOutOfAServingFile) {
  const TempDir dir;
  const Checkpoint model = with_answers(dir);
  write_serving_file(model.path, model, {Tensor(DType::F32, {1, 2}), Tensor(DType::F32, {1, 2})}, false);
  EXPECT_EQ(read_file(model.path).find("out_of_fold"), std::string::npos);
}

}  // namespace
}  // namespace resnet
