#include "train/finetune/features.h"

#include <set>

#include "backends/reference/reference_backend.h"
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

TEST(FeatureTable, InMemoryOrOnDiskItHoldsEachUsableImageOnce) {
  const TempDir cache;
  const ContextScope scope({.cache_dir = cache.path()});
  const auto source = std::make_shared<NumberedPixels>();
  const DataSplit split = {source, Targets::of_classes({0, 1, 0, 1, 0, 1, 0}), "seven"};
  Graph graph;
  graph.set_output("features",
                   flatten(cast(graph.input("images", {DType::U8, {kBatch, 1, 1, 1}}), DType::F32)));
  const auto backend = make_reference_backend();
  ForwardPass body(*backend, graph, "features", 2);
  Monitor monitor;
  const auto table_within = [&](int64_t bytes, const std::string& key = "key") {
    return FeatureTable(body, key, split, {cifar10_preprocessing(kPixel), 2}, monitor, bytes);
  };
  for (int64_t limit : {1000, 10}) {
    const FeatureTable table = table_within(limit);
    EXPECT_EQ(checked_indices(table.single_pass(4), 3), (std::vector<int64_t>{0, 1, 2, 4, 5, 6, -1, -1}));
    const std::vector<int64_t> order = checked_indices(table.shuffled(4, 1, 0), 3);
    EXPECT_EQ(std::set(order.begin(), order.begin() + 6), (std::set<int64_t>{0, 1, 2, 4, 5, 6}));
    EXPECT_NE(std::vector(order.begin(), order.begin() + 6), std::vector(order.begin() + 6, order.end()));
    EXPECT_EQ(checked_indices(table.shuffled(4, 1, 8), 1), std::vector(order.begin() + 8, order.end()));
  }
  EXPECT_EQ(source->reads, 14);
  table_within(10);
  EXPECT_EQ(source->reads, 14);
  table_within(10, "another body");
  EXPECT_EQ(source->reads, 21);
  EXPECT_EQ(list_folder(join_path(cache.path(), "features")).size(), 2);
}

TEST(FeatureTable, FeaturesOfAnotherTypeHaveAnotherKey) {
  Plan plan;
  Graph& graph = plan.info.inference;
  graph.set_output("features", graph.input("images", {DType::F32, {kBatch, 1}}));
  const auto backend = make_reference_backend();
  const auto key_in = [&](DType dtype) {
    plan.step.dtype = dtype;
    return key_of_body(*backend, plan);
  };
  EXPECT_EQ(key_in(DType::BF16), key_in(DType::BF16));
  EXPECT_NE(key_in(DType::BF16), key_in(DType::F32));
}

}  // namespace
}  // namespace resnet
