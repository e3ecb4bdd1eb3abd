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

Step sending_step(Group& group, const std::shared_ptr<Bucket>& bucket) {
  Step step = {.kernel = "all-reduce start", .run = [&group, bucket](int64_t, float*) {
                 bucket->values.resize(bucket->offsets.back());
                 for (size_t i = 0; i < bucket->members.size(); ++i) {
                   const Buffer& part = *bucket->members[i].part;
                   std::copy_n(part.data, part.size, bucket->values.data() + bucket->offsets[i]);
                 }
                 bucket->wait = group.start_sum(bucket->values);
               }};
  step.collective = true;
  for (const Reduction& member : bucket->members) step.reads.push_back(member.part);
  return step;
}

Step receiving_step(const std::shared_ptr<Bucket>& bucket) {
  Step step = {.kernel = "all-reduce wait", .run = [bucket](int64_t, float*) {
                 bucket->wait();
                 for (size_t i = 0; i < bucket->members.size(); ++i) {
                   const Buffer& total = *bucket->members[i].total;
                   std::copy_n(bucket->values.data() + bucket->offsets[i], total.size, total.data);
                 }
               }};
  step.collective = true;
  for (const Reduction& member : bucket->members) step.writes.push_back(member.total);
  return step;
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
    inserted.emplace(place, sending_step(*plan.group, bucket));
  }
  for (const auto& bucket : buckets) inserted.emplace(first_use, receiving_step(bucket));
  for (auto step = inserted.rbegin(); step != inserted.rend(); ++step)
    plan.steps.insert(plan.steps.begin() + static_cast<ptrdiff_t>(step->first), std::move(step->second));
}

}  // namespace resnet::cpu
