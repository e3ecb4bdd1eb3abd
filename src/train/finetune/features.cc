#include "train/finetune/features.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "core/error.h"
#include "core/machine.h"
#include "core/notice.h"
#include "core/random.h"
#include "core/shuffle.h"
#include "data/loader/subset.h"
#include "graph/serialize.h"
#include "io/cache.h"
#include "io/sha256.h"
#include "nn/body.h"
#include "runtime/precision.h"

namespace resnet {
namespace {

std::vector<int64_t> shuffled_rows(int64_t count, uint64_t seed, int64_t epoch) {
  std::vector<int64_t> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  Random random({hash_name("features"), seed, static_cast<uint64_t>(epoch)});
  shuffle(rows, random);
  return rows;
}

}  // namespace

std::string key_of_body(Backend& backend, const Plan& plan) {
  const Graph body = only_output(plan.info.inference, kFeaturesOutput);
  Sha256 hash;
  hash.add("features 2 " + backend.description() + compute_type_name(plan.step.dtype) + serialize(body) +
           serialize_preprocessing(plan.info.preprocessing));
  for (const Variable& variable : body.variables()) hash.add(backend.get_variable(variable.name).bytes());
  return hash.finish();
}

FeatureTable::FeatureTable(ForwardPass& body, const std::string& body_key, const DataSplit& split,
                           const LoaderOptions& options, const Monitor& monitor, int64_t max_bytes_in_memory)
    : group_(body.group()), width_(body.width()) {
  const auto compute = [&](const std::function<void(std::string_view bytes)>& append) {
    std::string row(row_bytes(), '\0');
    const auto store = [&](std::span<const float> features, int64_t index) {
      if (!std::ranges::all_of(features, [](float x) { return std::isfinite(x); })) {
        fail("{}: its features are not finite; check the weights, or use --dtype fp32", split.name(index));
      }
      std::memcpy(row.data(), &index, kIndexBytes);
      std::memcpy(row.data() + kIndexBytes, features.data(), features.size_bytes());
      append(row);
    };
    body.run(resnet::single_pass(split, options), store, "Computing features", split.size(), monitor);
  };
  const int64_t bytes = split.size() * row_bytes();
  if (bytes <= max_bytes_in_memory) {
    memory_.reserve(bytes);
    compute([&](std::string_view row) { memory_ += row; });
    size_ = std::ssize(memory_) / row_bytes();
    return;
  }
  const std::string path = use_cache_entry(Cache::Features, sha256(body_key + split.fingerprint));
  notice("The features take {}, and are kept in {}.", format_bytes(bytes), path);
  if (body.group().any(!is_file(path))) {
    AtomicWriter writer(path);
    compute([&](std::string_view row) { writer.write(row); });
    writer.commit();
    trim_cache(Cache::Features);
  }
  file_ = std::make_unique<FileReader>(path);
  size_ = file_->size() / row_bytes();
  if (file_->size() % row_bytes() != 0 || size_ > split.size())
    fail("{}: damaged; delete it and run again", path);
}

void FeatureTable::read(int64_t offset, std::span<std::byte> out) const {
  if (file_) return file_->read(offset, out);
  std::memcpy(out.data(), memory_.data() + offset, out.size());
}

int64_t FeatureTable::example_of(int64_t row) const {
  int64_t index = 0;
  read(row * row_bytes(), std::as_writable_bytes(std::span(&index, 1)));
  return index;
}

std::vector<int64_t> FeatureTable::examples() const {
  std::vector<int64_t> all(size_);
  for (int64_t row = 0; row < size_; ++row) all[row] = example_of(row);
  return all;
}

Batch FeatureTable::gather(const std::vector<int64_t>& rows) const {
  const int64_t count = std::ssize(rows);
  Batch batch = {Tensor(DType::F32, {count, width_}), std::vector<int64_t>(count, Batch::kNoExample)};
  for (int64_t i = 0; i < count; ++i) {
    if (rows[i] < 0) continue;
    batch.indices[i] = example_of(rows[i]);
    read(rows[i] * row_bytes() + kIndexBytes,
         std::as_writable_bytes(batch.images.values<float>().subspan(i * width_, width_)));
  }
  return batch;
}

BatchSource FeatureTable::single_pass(int64_t batch_size) const {
  return [this, batch_size, next = int64_t{0}]() mutable -> std::optional<Batch> {
    if (next >= size_) return std::nullopt;
    std::vector<int64_t> rows(batch_size);
    std::iota(rows.begin(), rows.end(), next + group_.rank() * batch_size);
    std::ranges::replace_if(rows, [&](int64_t row) { return row >= size_; }, -1);
    next += group_.size() * batch_size;
    return gather(rows);
  };
}

BatchSource FeatureTable::shuffled(int64_t batch_size, uint64_t seed, int64_t position) const {
  return
      [this, batch_size, seed, position, order = std::vector<int64_t>()]() mutable -> std::optional<Batch> {
        std::vector<int64_t> rows(group_.size() * batch_size);
        for (int64_t& row : rows) {
          if (order.empty() || position % size_ == 0) order = shuffled_rows(size_, seed, position / size_);
          row = order[position++ % size_];
        }
        return gather(
            {rows.begin() + group_.rank() * batch_size, rows.begin() + (group_.rank() + 1) * batch_size});
      };
}

FeatureMaker::FeatureMaker(Backend& backend, const Plan& plan, const Monitor& monitor)
    : plan_(plan),
      monitor_(monitor),
      body_(backend, plan.info.inference, kFeaturesOutput, plan.eval_batch_size, plan.step.dtype),
      key_(key_of_body(backend, plan)) {}

FeatureTable FeatureMaker::for_validation(const DataSplit& split) {
  return {body_, key_, split, plan_.loading(plan_.info.preprocessing, body_.batch_size(), body_.group()),
          monitor_};
}

FeatureTable FeatureMaker::for_training(const DataSplit& split) {
  FeatureTable table = for_validation(split);
  require_enough_usable(split, table.examples(), plan_.info.classes, plan_.order.max_bad_fraction);
  return table;
}

}  // namespace resnet
