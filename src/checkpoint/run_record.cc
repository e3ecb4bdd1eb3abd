#include "checkpoint/run_record.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "checkpoint/model_dir.h"
#include "core/error.h"
#include "core/json.h"
#include "io/file.h"
#include "upgrade/checkpoint_metadata.h"

namespace resnet {
namespace {

constexpr int64_t kNoStep = -1;

struct RunRecord {
  int64_t model = kNoStep;
  int64_t newest = kNoStep;  ///< of the folder's checkpoints, when `model` was declared
  std::set<int64_t> kept;
  std::optional<RunResult> result;

  bool operator==(const RunRecord&) const = default;
};

Json json_of(const RunResult& result) {
  return {{"step", result.step},
          {"score", result.score},
          {"interval", result.interval ? Json(*result.interval) : Json()},
          {"examples", result.examples},
          {"scored_by", result.scored_by},
          {"fingerprint", result.fingerprint},
          {"optimistic", result.optimistic}};
}

RunResult result_from(const Json& json) {
  RunResult result = {.step = json.at("step"),
                      .score = json.at("score"),
                      .examples = json.at("examples"),
                      .scored_by = json.at("scored_by"),
                      .fingerprint = json.at("fingerprint"),
                      .optimistic = json.at("optimistic")};
  if (!json.at("interval").is_null()) result.interval = json.at("interval").get<std::pair<double, double>>();
  return result;
}

std::optional<RunRecord> read_record(const std::string& dir) {
  const std::string path = join_path(dir, kRunRecordFile);
  if (!is_file(path)) return std::nullopt;
  try {
    const Json json = Json::parse(read_file(path));
    RunRecord record = {json.at("model"), json.at("newest"), json.at("kept")};
    if (json.contains("result")) record.result = result_from(json.at("result"));
    return record;
  } catch (const Json::exception&) {
    fail("{}: is damaged; remove it, and the run's model is the one that its newest checkpoint names", path);
  }
}

void write_record(const std::string& dir, const RunRecord& record) {
  Json json = {{"model", record.model}, {"newest", record.newest}, {"kept", record.kept}};
  if (record.result) json["result"] = json_of(*record.result);
  write_file(join_path(dir, kRunRecordFile), json.dump() + '\n');
}

/// For checkpoints that came without a record: the calibrated ones, and the model at each end of the run.
std::set<int64_t> kept_by_headers(const std::string& dir) {
  std::set<int64_t> kept;
  for (const int64_t step : checkpoint_steps(dir)) {
    std::optional<CheckpointInfo> info = peek_at_checkpoint(checkpoint_path(dir, step));
    if (!info) continue;
    if (!info->calibration.is_empty()) kept.insert(step);
    if (info->progress[kFinishedKey] == "true") kept.insert(model_named_by(*info));
    kept.merge(steps_kept_by_release(info->progress));
  }
  return kept;
}

}  // namespace

void declare_model(const std::string& dir, int64_t step) {
  const std::optional<RunRecord> before = read_record(dir);
  RunRecord record = {.model = step, .newest = checkpoint_steps(dir).back(), .kept = kept_steps(dir)};
  record.kept.insert(step);
  if (before) record.result = before->result;
  if (record != before) write_record(dir, record);
}

std::optional<int64_t> declared_model(const std::string& dir, int64_t newest) {
  const std::optional<RunRecord> record = read_record(dir);
  return record && record->newest == newest ? std::optional(record->model) : std::nullopt;
}

void record_result(const std::string& dir, const RunResult& result) {
  RunRecord record = read_record(dir).value_or(RunRecord{.kept = kept_steps(dir)});
  if (std::exchange(record.result, result) != result) write_record(dir, record);
}

std::optional<RunResult> recorded_result(const std::string& dir, int64_t step) {
  const std::optional<RunRecord> record = read_record(dir);
  return record && record->result && record->result->step == step ? record->result : std::nullopt;
}

std::set<int64_t> kept_steps(const std::string& dir) {
  const std::optional<RunRecord> record = read_record(dir);
  return record ? record->kept : kept_by_headers(dir);
}

void forget_lost_steps(const std::string& dir) {
  const std::vector<int64_t> steps = checkpoint_steps(dir);
  if (steps.empty()) return remove_file(join_path(dir, kRunRecordFile));
  const std::optional<RunRecord> before = read_record(dir);
  if (!before) return;
  const auto is_lost = [&](int64_t step) { return !std::ranges::binary_search(steps, step); };
  RunRecord record = *before;
  std::erase_if(record.kept, is_lost);
  if (record.result && is_lost(record.result->step)) record.result.reset();
  if (is_lost(record.newest)) record.model = record.newest = kNoStep;
  if (record != before) write_record(dir, record);
}

}  // namespace resnet
