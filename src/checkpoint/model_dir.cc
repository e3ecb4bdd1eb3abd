#include "checkpoint/model_dir.h"

#include <algorithm>
#include <charconv>
#include <set>

#include "core/error.h"
#include "core/notice.h"
#include "io/file.h"

namespace resnet {
namespace {

constexpr std::string_view kCheckpointPrefix = "model-";

std::string checkpoint_name(int64_t step) { return fmt::format("{}{}.safetensors", kCheckpointPrefix, step); }

// The number that `text` begins with, or -1.
int64_t leading_step(std::string_view text) {
  int64_t step = -1;
  std::from_chars(text.data(), text.data() + text.size(), step);
  return step;
}

// Nothing if the file is gone, as when a trainer has just rotated it away.
std::optional<Checkpoint> read_if_present(const std::string& path) {
  try {
    return read_checkpoint(path);
  } catch (const IoError&) {
    if (is_file(path)) throw;
    return std::nullopt;
  }
}

[[noreturn]] void refuse_missing_step(const std::string& dir, int64_t step) {
  std::string steps;
  for (int64_t held : checkpoint_steps(dir)) steps += fmt::format("{}{}", steps.empty() ? "" : ", ", held);
  fail("{}: has no checkpoint of step {}; give --checkpoint one of: {}", dir, step, steps);
}

Checkpoint require_newest(const std::string& dir) {
  std::optional<Checkpoint> newest = newest_checkpoint(dir);
  if (!newest) {
    fail("{}: {}; train a model there with `resnet train`, or check --model_dir", dir,
         is_folder(dir) ? "holds no checkpoint" : "no such folder");
  }
  return std::move(*newest);
}

Checkpoint best_checkpoint(const std::string& dir) {
  for (int64_t missed = -1;;) {
    Checkpoint newest = require_newest(dir);
    if (!newest.progress.contains(kBestStepKey)) {
      fail("{}: no checkpoint was scored in training, so none is the best; use --checkpoint last", dir);
    }
    const int64_t step = leading_step(newest.progress[kBestStepKey]);
    if (step == newest.step) return newest;
    if (step == missed) refuse_missing_step(dir, step);
    if (auto best = read_if_present(checkpoint_path(dir, step))) return std::move(*best);
    missed = step;
  }
}

Checkpoint scored_checkpoint(const std::string& dir) {
  Checkpoint newest = require_newest(dir);
  const auto scored = newest.progress.find(kScoredStepKey);
  if (scored == newest.progress.end() || leading_step(scored->second) == newest.step) return newest;
  try {
    Checkpoint chosen = read_checkpoint(checkpoint_path(dir, leading_step(scored->second)));
    notice("Step {} is the one whose score training printed last; --checkpoint last takes step {}.",
           chosen.step, newest.step);
    return chosen;
  } catch (const Error& error) {
    notice("{}. Taking step {} instead.", error.what(), newest.step);
    return newest;
  }
}

}  // namespace

std::string checkpoint_path(const std::string& dir, int64_t step) {
  return join_path(dir, checkpoint_name(step));
}

std::vector<int64_t> checkpoint_steps(const std::string& dir) {
  std::vector<int64_t> steps;
  if (!is_folder(dir)) return steps;
  for (const std::string& name : list_folder(dir)) {
    if (!name.starts_with(kCheckpointPrefix)) continue;
    const int64_t step = leading_step(std::string_view(name).substr(kCheckpointPrefix.size()));
    if (step >= 0 && name == checkpoint_name(step)) steps.push_back(step);
  }
  std::ranges::sort(steps);
  return steps;
}

std::optional<Checkpoint> newest_checkpoint(const std::string& dir) {
  std::set<int64_t> tried;
  std::string damage;
  for (;;) {
    // Listed anew each time: a file that vanished has a successor.
    std::vector<int64_t> steps = checkpoint_steps(dir);
    std::erase_if(steps, [&](int64_t step) { return tried.contains(step); });
    if (steps.empty()) break;
    tried.insert(steps.back());
    if (!damage.empty()) notice("{}. Falling back to step {}.", std::exchange(damage, {}), steps.back());
    try {
      if (auto checkpoint = read_if_present(checkpoint_path(dir, steps.back()))) return checkpoint;
    } catch (const NewerFormat&) {
      throw;
    } catch (const IoError&) {
      throw;
    } catch (const Error& error) {
      damage = error.what();
    }
  }
  if (!damage.empty()) fail("{}. There is no earlier checkpoint to fall back to", damage);
  return std::nullopt;
}

Checkpoint open_checkpoint(const std::string& dir, const std::string& which) {
  const int64_t step = leading_step(which);
  const bool numbered = step >= 0 && which == std::to_string(step);
  if (!numbered && !which.empty() && which != "best" && which != "last") {
    fail_usage("--checkpoint takes best, last or a step, not '{}'", which);
  }
  if (is_file(dir)) {
    if (!which.empty()) fail_usage("{} is one checkpoint; --checkpoint chooses among those of a folder", dir);
    return read_checkpoint(dir);
  }
  if (which == "best") return best_checkpoint(dir);
  if (!numbered) return which == "last" ? require_newest(dir) : scored_checkpoint(dir);
  if (auto checkpoint = read_if_present(checkpoint_path(dir, step))) return std::move(*checkpoint);
  if (checkpoint_steps(dir).empty()) return require_newest(dir);
  refuse_missing_step(dir, step);
}

}  // namespace resnet
