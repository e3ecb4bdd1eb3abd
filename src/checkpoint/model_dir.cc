#include "checkpoint/model_dir.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "checkpoint/run_record.h"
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

std::string choice_of_steps(const std::string& dir) {
  return fmt::format("give --checkpoint one of: {}", fmt::join(checkpoint_steps(dir), ", "));
}

/// Finds one of a folder's checkpoints, given the newest step.
class Search {
 public:
  explicit Search(std::string dir) : dir_(std::move(dir)) {}

  /// Nothing if a file that it needs is not there.
  std::optional<Checkpoint> find(const std::string& which, int64_t newest) {
    if (which.empty()) return model(newest);
    if (which == "best") return best(newest);
    return read(which == "last" ? newest : leading_step(which));
  }

  int64_t last_sought() const { return last_sought_; }

 private:
  std::optional<Checkpoint> read(int64_t step) {
    last_sought_ = step;
    try {
      return read_if_present(checkpoint_path(dir_, step));
    } catch (const NewerFormat&) {
      throw;
    } catch (const IoError&) {
      throw;
    } catch (const Error& error) {
      fail("{}. To take another, {}", error.what(), choice_of_steps(dir_));
    }
  }

  std::optional<Checkpoint> model(int64_t newest) {
    std::optional<int64_t> step = declared_model(dir_, newest);
    if (!step) {
      std::optional<Checkpoint> last = read(newest);
      if (!last || model_named_by(*last) == newest) return last;
      step = model_named_by(*last);
    }
    std::optional<Checkpoint> found = read(*step);
    if (found && step != newest)
      notice("Step {} is the run's model; --checkpoint last takes step {}.", *step, newest);
    return found;
  }

  std::optional<Checkpoint> best(int64_t newest) {
    std::optional<Checkpoint> found = read(newest);
    if (!found) return std::nullopt;
    if (!found->progress.contains(kBestStepKey))
      fail("{}: no checkpoint was scored in training, so none is the best; use --checkpoint last", dir_);
    const int64_t step = leading_step(found->progress.at(kBestStepKey));
    const std::string judge = found->progress[kValidationFingerprintKey];
    if (step != newest) found = read(step);
    if (found) found->chosen_on = judge;
    return found;
  }

  std::string dir_;
  int64_t last_sought_ = -1;
};

}  // namespace

std::string checkpoint_path(const std::string& dir, int64_t step) {
  return join_path(dir, checkpoint_name(step));
}

std::optional<int64_t> step_of_checkpoint(const std::string& path) {
  const std::string name = base_name(path);
  if (!name.starts_with(kCheckpointPrefix)) return std::nullopt;
  const int64_t step = leading_step(std::string_view(name).substr(kCheckpointPrefix.size()));
  return step >= 0 && name == checkpoint_name(step) ? std::optional(step) : std::nullopt;
}

std::vector<int64_t> checkpoint_steps(const std::string& dir) {
  std::vector<int64_t> steps;
  if (!is_folder(dir)) return steps;
  for (const std::string& name : list_folder(dir)) {
    if (const std::optional<int64_t> step = step_of_checkpoint(name)) steps.push_back(*step);
  }
  std::ranges::sort(steps);
  return steps;
}

int64_t model_named_by(const CheckpointInfo& checkpoint) {
  const auto named = checkpoint.progress.find(kModelStepKey);
  return named == checkpoint.progress.end() ? checkpoint.step : leading_step(named->second);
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
  Search search(dir);
  // A file that a running trainer has just rotated away has a successor, so the folder is listed again.
  for (std::vector<int64_t> searched;;) {
    const std::vector<int64_t> steps = checkpoint_steps(dir);
    if (steps.empty()) {
      fail("{}: {}; train a model there with `resnet train`, or check --model_dir", dir,
           is_folder(dir) ? "holds no checkpoint" : "no such folder");
    }
    if (steps == searched)
      fail("{}: has no checkpoint of step {}; {}", dir, search.last_sought(), choice_of_steps(dir));
    if (std::optional<Checkpoint> found = search.find(which, steps.back())) return std::move(*found);
    searched = steps;
  }
}

}  // namespace resnet
