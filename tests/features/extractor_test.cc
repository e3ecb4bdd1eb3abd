#include "features/extractor.h"

#include <set>

#include "backends/reference/reference_backend.h"
#include "features/table.h"
#include "graph/mixed_precision.h"
#include "resnet/layers.h"
#include "resnet/ops.h"
#include "runtime/classifier_graph.h"
#include "support/errors.h"
#include "support/files.h"

namespace resnet {
namespace {

constexpr ImageShape kPixel = {1, 1, 1};

// Image i is one pixel of value i, but the fourth is damaged.
class NumberedPixels : public Source {
 public:
  Example read(int64_t index) const override {
    ++reads;
    if (index == 3) throw BadImage("damaged");
    Image image(kPixel);
    *image.row(0) = static_cast<uint8_t>(index);
    return {.pixels = image};
  }
  std::string name(int64_t index) const override { return std::to_string(index); }
  mutable std::atomic<int> reads = 0;
};

class ExtractorTest : public testing::Test {
 protected:
  /// Its one feature is the pixel's value.
  FeatureExtractor extractor(int64_t batch_size = 2) {
    Graph graph;
    graph.set_output("features",
                     flatten(cast(graph.input("images", {DType::U8, {kBatch, 1, 1, 1}}), DType::F32)));
    return {*backend_, graph, {.preprocessing = cifar10_preprocessing(kPixel), .batch_size = batch_size}};
  }

  /// Those of `images` that were computed. All must come in order, with their own features.
  std::vector<int> computed_among(const std::vector<int>& images, const Monitor& monitor = Monitor()) {
    std::vector<int> computed;
    const auto check = [&](std::span<const ImageFeatures> batch) {
      for (const ImageFeatures& image : batch) {
        EXPECT_EQ(image.index, visited_++);
        EXPECT_EQ(image.values, std::vector{static_cast<float>(images[image.index])});
        if (!image.was_stored) computed.push_back(images[image.index]);
      }
    };
    visited_ = 0;
    extractor().run(std::ssize(images), [&](int64_t i) { return source_->read(images[i]); }, check, monitor);
    EXPECT_EQ(visited_, std::ssize(images));
    return computed;
  }

  const TempDir cache_;
  const ContextScope scope_{{.cache_dir = cache_.path()}};
  const std::unique_ptr<Backend> backend_ = make_reference_backend();
  const std::shared_ptr<NumberedPixels> source_ = std::make_shared<NumberedPixels>();
  const DataSplit split_ = {source_, Targets::of_classes({0, 1, 0, 1, 0, 1, 0}), "seven"};
  int64_t visited_ = 0;
};

TEST_F(ExtractorTest, OnlyNewImagesAreComputedAndEachIsReadOnce) {
  EXPECT_EQ(computed_among({10, 11, 12}), (std::vector{10, 11, 12}));
  EXPECT_EQ(computed_among({20, 12, 11, 10, 21, 22, 10}), (std::vector{20, 21, 22}));
  EXPECT_EQ(source_->reads, 10);
}

TEST_F(ExtractorTest, AnInterruptedPassKeepsWhatItComputed) {
  const Monitor stops_early({.stop_requested = [&] { return visited_ > 0; }});
  EXPECT_THROW(computed_among({10, 11, 12, 13, 14}, stops_early), Interrupted);
  EXPECT_EQ(computed_among({10, 11, 12, 13, 14}), (std::vector{12, 13, 14}));
}

TEST_F(ExtractorTest, StoredImagesDoNotPileUpBehindANewOne) {
  computed_among({10});
  std::vector<int> images(20000, 10);
  images[0] = 11;
  source_->reads = 0;
  int most_waiting = 0;
  const auto watch = [&] {
    most_waiting = std::max(most_waiting, source_->reads - static_cast<int>(visited_));
    return false;
  };
  EXPECT_EQ(computed_among(images, Monitor({.stop_requested = watch})), std::vector{11});
  EXPECT_LT(most_waiting, 10000);
}

std::vector<int64_t> checked_indices(const BatchSource& batches, int count) {
  std::vector<int64_t> indices;
  for (int i = 0; i < count; ++i) {
    const Batch batch = batches().value_or(Batch());
    for (int64_t row = 0; row < std::ssize(batch.indices); ++row) {
      const int64_t index = indices.emplace_back(batch.indices[row]);
      EXPECT_EQ(batch.images.at(row), std::max<int64_t>(index, 0));
    }
  }
  return indices;
}

TEST_F(ExtractorTest, InMemoryOrOnDiskATableHoldsEachUsableImageOnce) {
  for (const int64_t max_bytes_in_memory : {10, 1000, 10}) {
    FeatureExtractor body = extractor();
    const FeatureTable table(body, split_, Monitor(), max_bytes_in_memory);
    EXPECT_EQ(checked_indices(table.single_pass(4), 3), (std::vector<int64_t>{0, 1, 2, 4, 5, 6, -1, -1}));
    const std::vector<int64_t> order = checked_indices(table.shuffled(4, 1, 0), 3);
    EXPECT_EQ(std::set(order.begin(), order.begin() + 6), (std::set<int64_t>{0, 1, 2, 4, 5, 6}));
    EXPECT_NE(std::vector(order.begin(), order.begin() + 6), std::vector(order.begin() + 6, order.end()));
    EXPECT_EQ(checked_indices(table.shuffled(4, 1, 8), 1), std::vector(order.begin() + 8, order.end()));
  }
}

TEST_F(ExtractorTest, OnlyATableTooLargeForMemoryNeedsACache) {
  const ContextScope scope({.cache_dir = cache_.write("no folder", "")});
  FeatureExtractor body = extractor();
  EXPECT_EQ(FeatureTable(body, split_, Monitor()).size(), 6);
  EXPECT_THAT(error_of([&] { return FeatureTable(body, split_, Monitor(), 10).size(); }),
              HasSubstr("--cache_dir"));
}

TEST(ClassifierGraph, ItExistsInAnyTypeUnlessTheLogitsNeedTheImages) {
  Graph graph;
  const Value images = graph.input("images", {DType::F32, {kBatch, 1, 1, 3}});
  const Value features = flatten(conv2d(images, graph.constant(Tensor(DType::F32, {1, 1, 3, 4})), {}));
  const Value logits = matmul(features, graph.constant(Tensor(DType::F32, {4, 3})));
  graph.set_output("features", features);
  graph.set_output("logits", logits);
  EXPECT_TRUE(classifier_graph(graph));
  EXPECT_TRUE(classifier_graph(with_mixed_precision(graph, DType::BF16)));
  graph.set_output("logits", logits + flatten(images));
  EXPECT_FALSE(classifier_graph(graph));
}

}  // namespace
}  // namespace resnet
