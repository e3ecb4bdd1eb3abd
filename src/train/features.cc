#include "train/features.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "core/error.h"
#include "core/machine.h"
#include "core/notice.h"
#include "core/random.h"
#include "graph/serialize.h"
#include "io/sha256.h"
#include "nn/body.h"

namespace resnet {
namespace {

std::vector<int64_t> shuffled_rows(int64_t count, uint64_t seed, int64_t epoch) {
  std::vector<int64_t> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  Random random({hash_name("features"), seed, static_cast<uint64_t>(epoch)});
  for (int64_t left = count; left > 1; --left) std::swap(rows[left - 1], rows[random.below(left)]);
  return rows;
}

std::string key_of_body(Backend& backend, const Plan& plan) {
  const Graph body = only_output(plan.info.inference, kFeaturesOutput);
  Sha256 hash;
  hash.add("features 1 " + backend.description() + plan.settings.dtype + serialize(body) +
           serialize_preprocessing(plan.info.preprocessing));
  for (const Variable& variable : body.variables()) hash.add(backend.get_variable(variable.name).bytes());
  return hash.finish();
}

}  // namespace

FeatureTable::FeatureTable(ForwardPass& body, const std::string& body_key, const Split& split,
                           const LoaderOptions& options, Monitor& monitor, int64_t max_bytes_in_memory)
    : group_(body.group()), width_(body.width()) {
  const auto compute = [&](const std::function<void(std::string_view bytes)>& append) {
    std::string row(row_bytes(), '\0');
    const auto store = [&](std::span<const float> features, int label, int64_t index) {
      if (!std::ranges::all_of(features, [](float x) { return std::isfinite(x); })) {
        fail("{}: its features are not finite; check the weights, or use --dtype fp32", split.name(index));
      }
      const RowHeader start = {index, label};
      std::memcpy(row.data(), &start, sizeof start);
      std::memcpy(row.data() + sizeof start, features.data(), features.size_bytes());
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
  Sha256 key;
  key.add(body_key + split.fingerprint);
  key.add(std::as_bytes(std::span(split.labels)));
  const std::string path = join_path(cache_folder("features"), key.finish());
  notice("The features take {}, and are kept in {}.", format_bytes(bytes), path);
  if (body.group().any(!is_file(path))) {
    AtomicWriter writer(path);
    compute([&](std::string_view row) { writer.write(row); });
    writer.commit();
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

FeatureTable::RowHeader FeatureTable::header(int64_t row) const {
  RowHeader start = {};
  read(row * row_bytes(), std::as_writable_bytes(std::span(&start, 1)));
  return start;
}

std::vector<int32_t> FeatureTable::labels() const {
  std::vector<int32_t> all(size_);
  for (int64_t row = 0; row < size_; ++row) all[row] = static_cast<int32_t>(header(row).label);
  return all;
}

Batch FeatureTable::gather(const std::vector<int64_t>& rows) const {
  const int64_t count = std::ssize(rows);
  Batch batch = {Tensor(DType::F32, {count, width_}), Tensor(DType::I32, {count}),
                 Tensor(DType::F32, {count}), std::vector<int64_t>(count, -1)};
  for (int64_t i = 0; i < count; ++i) {
    if (rows[i] < 0) continue;
    const RowHeader start = header(rows[i]);
    batch.indices[i] = start.index;
    batch.labels.values<int32_t>()[i] = static_cast<int32_t>(start.label);
    batch.weights.values<float>()[i] = 1;
    read(rows[i] * row_bytes() + int64_t{sizeof start},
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

FeatureMaker::FeatureMaker(Backend& backend, const Plan& plan, Monitor& monitor)
    : plan_(plan),
      monitor_(monitor),
      body_(backend, plan.info.inference, kFeaturesOutput, plan.eval_batch_size, plan.step.dtype),
      key_(key_of_body(backend, plan)) {}

FeatureTable FeatureMaker::for_validation(const Split& split) {
  return {body_, key_, split, plan_.loading(plan_.info.preprocessing, body_.batch_size(), body_.group()),
          monitor_};
}

FeatureTable FeatureMaker::for_training(const Split& split) {
  constexpr int64_t kAlwaysTolerated = 10;
  FeatureTable table = for_validation(split);
  const int64_t unusable = split.size() - table.size();
  if (unusable == 0) return table;
  const double allowed = plan_.input.max_bad_fraction * static_cast<double>(split.size());
  if (table.size() == 0 || (unusable >= kAlwaysTolerated && static_cast<double>(unusable) > allowed)) {
    fail(
        "{} of {} training images cannot be used; `resnet check` lists them, and --max_bad_fraction allows "
        "more",
        unusable, split.size());
  }
  const std::vector<std::string>& classes = plan_.info.classes;
  const std::vector<int64_t> listed = class_counts(split, std::ssize(classes));
  const std::vector<int64_t> usable = class_counts({.labels = table.labels()}, std::ssize(classes));
  for (size_t label = 0; label < classes.size(); ++label) {
    if (listed[label] > 0 && usable[label] == 0) {
      fail("the class '{}' has no usable image; `resnet check` lists what is wrong", classes[label]);
    }
  }
  return table;
}

}  // namespace resnet
