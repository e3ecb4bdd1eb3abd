#include "train/loop/run_state.h"

#include <charconv>

#include "checkpoint/model_dir.h"
#include "core/error.h"
#include "io/text.h"

namespace resnet {
namespace {

template <class State, class Visit>
void for_each_optional_field(State& s, const Visit& visit) {
  visit("starting_top1", s.starting_headline);
  visit("starting_score", s.starting_score);
}

template <class State, class Visit>
void for_each_field(State& s, const Visit& visit) {
  visit("examples_seen", s.examples_seen);
  visit("total_steps", s.total_steps);
  visit(kFinishedKey, s.finished);
  visit("train_seconds", s.train_seconds);
  visit("learning_rate", s.learning_rate);
  visit(kModelStepKey, s.model_step);
  visit("pretrained_digest", s.pretrained_digest);
  visit("data_fingerprint", s.data_fingerprint);
  visit("data_examples", s.data_examples);
  visit(kValidationFingerprintKey, s.validation_fingerprint);
  visit("window_steps", s.window_steps);
  visit("window_loss", s.window_loss);
  visit("window_accuracy", s.window_accuracy);
  visit("train_loss", s.train_loss);
  visit("evaluated_step", s.evaluated_step);
  visit("evaluated_top1", s.evaluated_headline);
  visit(kBestStepKey, s.best_step);
  visit("best_metric", s.best_metric);
  visit("evaluated_score", s.evaluated_score);
  visit("best_score", s.best_score);
  visit("best_loss", s.best_loss);
  visit("evaluations_since_best", s.evaluations_since_best);
  visit("results", s.results);
  visit("curve/train_loss", s.curves.train_loss);
  visit("curve/train_top1", s.curves.train_headline);
  visit("curve/validation_loss", s.curves.validation_loss);
  visit("curve/validation_top1", s.curves.validation_headline);
  visit("curve/learning_rate", s.curves.learning_rate);
}

template <class T>
std::string field_text(const T& value) {
  return fmt::format("{}", value);
}
std::string field_text(const CurvePoint& point) { return fmt::format("{}:{:.5g}", point.step, point.value); }
std::string field_text(const ResultRow& row) {
  return fmt::format("{}:{}:{}:{}", row.epoch, row.train_seconds, row.top1, row.top5);
}
template <class T>
std::string field_text(const std::vector<T>& list) {
  std::string text;
  for (const T& item : list) text += (text.empty() ? "" : ",") + field_text(item);
  return text;
}

template <class T>
void parse_field(std::string_view text, T& value) {
  if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc()) {
    fail("the checkpoint's progress holds '{}' where a number belongs", text);
  }
}
void parse_field(std::string_view text, bool& value) { value = text == "true"; }
void parse_field(std::string_view text, std::string& value) { value = text; }
void parse_field(std::string_view text, CurvePoint& point) {
  parse_field(text, point.step);
  parse_field(text.substr(text.find(':') + 1), point.value);
}
void parse_field(std::string_view text, ResultRow& row) {
  parse_field(text, row.epoch);
  for (double* value : {&row.train_seconds, &row.top1, &row.top5}) {
    text.remove_prefix(text.find(':') + 1);
    parse_field(text, *value);
  }
}
template <class T>
void parse_field(std::string_view text, std::vector<T>& list) {
  for (const std::string& item : split_list(text)) parse_field(item, list.emplace_back());
}

}  // namespace

std::map<std::string, std::string> encode(const RunState& state) {
  std::map<std::string, std::string> progress;
  for_each_field(state, [&](const char* key, const auto& value) { progress[key] = field_text(value); });
  if (state.model_step < 0) progress.erase(kModelStepKey);
  if (state.best_step < 0) progress.erase(kBestStepKey);
  for_each_optional_field(state, [&](const char* key, const std::optional<double>& value) {
    if (value) progress[key] = field_text(*value);
  });
  return progress;
}

RunState decode_run_state(const CheckpointInfo& checkpoint) {
  const std::map<std::string, std::string>& progress = checkpoint.progress;
  RunState state = {.step = checkpoint.step, .readout = checkpoint.readout};
  for_each_field(state, [&](const char* key, auto& value) {
    if (progress.contains(key)) parse_field(progress.at(key), value);
  });
  for_each_optional_field(state, [&](const char* key, std::optional<double>& value) {
    if (progress.contains(key)) parse_field(progress.at(key), value.emplace());
  });
  return state;
}

void extend_curve(std::vector<CurvePoint>& curve, int64_t step, double value) {
  constexpr size_t kMostPoints = 1000;
  if (curve.size() >= kMostPoints) {
    const int64_t spacing = 2 * (curve.back().step - curve.front().step) / int64_t{kMostPoints};
    std::vector<CurvePoint> thinned = {curve.front()};
    for (const CurvePoint& point : curve) {
      if (point.step > thinned.back().step + spacing) thinned.push_back(point);
    }
    curve = std::move(thinned);
  }
  curve.push_back({step, value});
}

}  // namespace resnet
