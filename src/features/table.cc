#include "features/table.h"

#include <algorithm>
#include <numeric>

#include "core/error.h"
#include "core/machine.h"
#include "core/random.h"
#include "core/shuffle.h"

namespace resnet {
namespace {

std::vector<int64_t> shuffled_rows(int64_t count, uint64_t seed, int64_t epoch) {
  std::vector<int64_t> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  Random random({hash_name("features"), seed, static_cast<uint64_t>(epoch)});
  shuffle(rows, random);
  return rows;
}

int64_t bytes_of(int64_t rows, int64_t width) { return rows * width * int64_t{sizeof(float)}; }

}  // namespace

FeatureTable::FeatureTable(FeatureExtractor& extractor, const DataSplit& split, const Monitor& monitor,
                           int64_t max_bytes_in_memory)
    : group_(extractor.group()),
      width_(extractor.width()),
      is_in_memory_(bytes_of(split.size(), width_) <= max_bytes_in_memory),
      features_(is_in_memory_ ? split.size() : 0, width_, "the features"),
      digests_(is_in_memory_ ? 0 : split.size()),
      store_(extractor.store()) {
  std::vector<float> unused(width_);
  const auto keep = [&](std::span<const ImageFeatures> images) {
    for (const ImageFeatures& image : images) {
      examples_.push_back(image.index);
      if (is_in_memory_) {
        std::ranges::copy(image.values, features_[image.index].begin());
        continue;
      }
      digests_[image.index] = image.digest;
      if (store_->find(image.digest, unused)) continue;
      fail("the features take {}, which must be stored; free some space, or choose another --cache_dir",
           format_bytes(bytes_of(split.size(), width_)));
    }
  };
  extractor.run(split, keep, monitor);
  std::ranges::sort(examples_);
}

void FeatureTable::read(int64_t example, std::span<float> features) const {
  if (is_in_memory_) {
    std::ranges::copy(features_[example], features.begin());
  } else if (!store_->find(digests_[example], features)) {
    fail("the features in the cache were damaged while in use; run the command again, which mends them");
  }
}

Batch FeatureTable::gather(const std::vector<int64_t>& rows) const {
  const int64_t count = std::ssize(rows);
  Batch batch = {Tensor(DType::F32, {count, width_}), std::vector<int64_t>(count, Batch::kNoExample)};
  for (int64_t i = 0; i < count; ++i) {
    if (rows[i] < 0) continue;
    batch.indices[i] = examples_[rows[i]];
    read(batch.indices[i], batch.images.values<float>().subspan(i * width_, width_));
  }
  return batch;
}

BatchSource FeatureTable::single_pass(int64_t batch_size) const {
  return [this, batch_size, next = int64_t{0}]() mutable -> std::optional<Batch> {
    if (next >= size()) return std::nullopt;
    std::vector<int64_t> rows(batch_size);
    std::iota(rows.begin(), rows.end(), next + group_.rank() * batch_size);
    std::ranges::replace_if(rows, [&](int64_t row) { return row >= size(); }, -1);
    next += group_.size() * batch_size;
    return gather(rows);
  };
}

BatchSource FeatureTable::shuffled(int64_t batch_size, uint64_t seed, int64_t position) const {
  return
      [this, batch_size, seed, position, order = std::vector<int64_t>()]() mutable -> std::optional<Batch> {
        std::vector<int64_t> rows(group_.size() * batch_size);
        for (int64_t& row : rows) {
          if (order.empty() || position % size() == 0) order = shuffled_rows(size(), seed, position / size());
          row = order[position++ % size()];
        }
        return gather(
            {rows.begin() + group_.rank() * batch_size, rows.begin() + (group_.rank() + 1) * batch_size});
      };
}

}  // namespace resnet
