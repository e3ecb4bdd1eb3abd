#include "backends/cpu/all_reduce.h"

#include <map>
#include <memory>
#include <unordered_map>

namespace resnet::cpu {
namespace {

constexpr int64_t kBucketFloats = 2 << 20;

struct Bucket {
  std::vector<Reduction> members;
  std::vector<int64_t> offsets = {0};
  std::vector<float> values;
  std::function<void()> wait;
};

// Calls `copy(member, elements, packed)` for all the bucket's values, from several threads.
template <class Copy>
Step copying_step(const Plan& plan, const std::shared_ptr<Bucket>& bucket, Copy copy) {
  const Range all = {0, bucket->offsets.back()};
  const int64_t tasks = plan.tasks_for(all.size(), kLeastTaskElements);
  const auto run = [=](int64_t task, float*) {
    const Range own = all.piece(task, tasks, kBlock);
    for (size_t i = 0; i < bucket->members.size(); ++i) {
      const Range some = {std::max(own.begin, bucket->offsets[i]), std::min(own.end, bucket->offsets[i + 1])};
      if (some.size() > 0)
        copy(bucket->members[i], some.shifted(-bucket->offsets[i]), &bucket->values[some.begin]);
    }
  };
  return {.kernel = "all-reduce copy", .tasks = tasks, .run = run, .collective = true};
}

Step packing_step(const Plan& plan, const std::shared_ptr<Bucket>& bucket) {
  Step step = copying_step(plan, bucket, [](const Reduction& member, Range elements, float* packed) {
    std::copy_n(member.part->data + elements.begin, elements.size(), packed);
  });
  for (const Reduction& member : bucket->members) step.reads.push_back(member.part);
  return step;
}

Step unpacking_step(const Plan& plan, const std::shared_ptr<Bucket>& bucket) {
  Step step = copying_step(plan, bucket, [](const Reduction& member, Range elements, const float* packed) {
    std::copy_n(packed, elements.size(), member.total->data + elements.begin);
  });
  for (const Reduction& member : bucket->members) step.writes.push_back(member.total);
  return step;
}

Step sending_step(Group& group, const std::shared_ptr<Bucket>& bucket) {
  return {.kernel = "all-reduce start",
          .run = [&group, bucket](int64_t, float*) { bucket->wait = group.start_sum(bucket->values); },
          .collective = true};
}

Step receiving_step(const std::shared_ptr<Bucket>& bucket) {
  return {
      .kernel = "all-reduce wait", .run = [bucket](int64_t, float*) { bucket->wait(); }, .collective = true};
}

}  // namespace

void add_reductions(Plan& plan, const std::vector<Reduction>& reductions, size_t first_use) {
  std::vector<std::shared_ptr<Bucket>> buckets;
  for (const Reduction& reduction : reductions) {
    if (buckets.empty() || buckets.back()->offsets.back() >= kBucketFloats)
      buckets.push_back(std::make_shared<Bucket>());
    buckets.back()->members.push_back(reduction);
    buckets.back()->offsets.push_back(buckets.back()->offsets.back() + reduction.part->size);
  }
  std::unordered_map<const Buffer*, size_t> ready_at;
  for (size_t index = 0; index < first_use; ++index) {
    for (const Buffer* buffer : plan.steps[index].writes) ready_at[buffer] = index + 1;
  }
  std::multimap<size_t, Step> inserted;
  size_t place = 0;
  for (const auto& bucket : buckets) {
    for (const Reduction& member : bucket->members) place = std::max(place, ready_at[member.part]);
    bucket->values.resize(bucket->offsets.back());
    inserted.emplace(place, packing_step(plan, bucket));
    inserted.emplace(place, sending_step(*plan.group, bucket));
  }
  for (const auto& bucket : buckets) {
    inserted.emplace(first_use, receiving_step(bucket));
    inserted.emplace(first_use, unpacking_step(plan, bucket));
  }
  for (auto step = inserted.rbegin(); step != inserted.rend(); ++step)
    plan.steps.insert(plan.steps.begin() + static_cast<ptrdiff_t>(step->first), std::move(step->second));
}

}  // namespace resnet::cpu
