#include "label/actions.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/error.h"

namespace resnet::label {
namespace {

LabelStatus status_named(const std::string& name) {
  for (const LabelStatus status : {LabelStatus::Open, LabelStatus::Skipped, LabelStatus::Confirmed}) {
    if (name == name_of(status)) return status;
  }
  fail("an image is open, skipped or confirmed");
}

std::vector<Change> changes_in(const Json& request) {
  std::vector<Change> changes;
  for (const Json& each : request.at("images"))
    changes.push_back({each.at("id"), {status_named(each.at("status")), each.at("classes")}});
  return changes;
}

}  // namespace

OrderedJson score_json(const std::optional<Score>& score) {
  if (!score) return nullptr;
  return {{"score", score->share()}, {"interval", score->interval()}, {"images", score->images}};
}

OrderedJson Actions::perform(std::string_view action, const Json& request) {
  const std::scoped_lock lock(mutex_);
  OrderedJson reply;
  if (action == "round") {
    reply["images"] = round(request);
  } else if (action == "mark") {
    save([&](Labels& labels) { labels.mark(changes_in(request)); });
  } else if (action == "add_class") {
    save([&](Labels& labels) { labels.add_class(request.at("name").get<std::string>()); });
  } else if (action == "rename_class") {
    save([&](Labels& labels) {
      labels.rename_class(request.at("class"), request.at("name").get<std::string>());
    });
  } else if (action == "undo") {
    Images restored;
    save([&](Labels& labels) { restored = labels.undo(); });
    bench_.advisor.learn_from(bench_.labels);
    reply["images"] = describe(restored);
  } else if (action != "state") {
    fail("there is no such action");
  }
  reply["state"] = state();
  return reply;
}

void Actions::save(FunctionRef<void(Labels&)> change) {
  Labels changed = bench_.labels;
  change(changed);
  // Guesses may be of a class that this change takes back.
  const bool has_lost_class = changed.classes().size() < bench_.advisor.class_count();
  const std::vector<std::vector<int32_t>> none;
  sheet_.save(bench_.collection, changed, has_lost_class ? none : bench_.advisor.guesses().classes);
  bench_.labels = std::move(changed);
}

OrderedJson Actions::round(const Json& request) {
  constexpr int64_t kMostImages = 200;
  const std::string view = request.at("view");
  const int64_t count = std::clamp<int64_t>(request.at("count"), 1, kMostImages);
  const auto seen = request.value("seen", std::set<int64_t>());
  Advisor& advisor = bench_.advisor;
  advisor.learn_from(bench_.labels);
  if (view == "next") return describe(advisor.next(count));
  if (view == "random") return describe(advisor.random_sample(count));
  if (view == "like") return describe(advisor.open_and_like(request.at("id"), count));
  if (view == "doubtful") return doubtful_round(seen, count);
  return describe(images_of_view(view, seen, count));
}

OrderedJson Actions::doubtful_round(const std::set<int64_t>& seen, int64_t count) const {
  Images images;
  std::vector<std::vector<int32_t>> answers;
  for (const auto& [image, answer] : bench_.advisor.doubtful()) {
    if (seen.contains(image) || std::ssize(images) == count) continue;
    images.push_back(image);
    answers.push_back(answer.classes);
  }
  OrderedJson described = describe(images);
  for (size_t place = 0; place < answers.size(); ++place) described[place]["rather"] = answers[place];
  return described;
}

Images Actions::images_of_view(const std::string& view, const std::set<int64_t>& seen, int64_t count) {
  Images images;
  const auto offer = [&](int64_t image) {
    if (!seen.contains(image) && std::ssize(images) < count) images.push_back(image);
  };
  if (view == "duplicates") {
    for (const auto& [first, second] : bench_.advisor.near_duplicates()) {
      const bool is_new = !seen.contains(first) || !seen.contains(second);
      const bool is_shown = std::ranges::count(images, first) + std::ranges::count(images, second) > 0;
      if (is_new && !is_shown) images.insert(images.end(), {first, second});
      if (std::ssize(images) >= count) break;
    }
  } else if (view == "unreadable") {
    for (const auto& [image, cause] : bench_.feed.unreadable()) offer(image);
  } else {
    const LabelStatus wanted = status_named(view);
    const std::vector<Mark>& marks = bench_.labels.marks();
    for (int64_t image = 0; image < std::ssize(marks); ++image) {
      if (marks[image].status == wanted) offer(image);
    }
  }
  return images;
}

OrderedJson Actions::describe(const Images& images) const {
  const std::map<int64_t, std::string> unreadable = bench_.feed.unreadable();
  const Guesses& guesses = bench_.advisor.guesses();
  OrderedJson all = OrderedJson::array();
  for (const int64_t image : images) {
    const Mark& mark = bench_.labels.marks()[image];
    OrderedJson one = {{"id", image},
                       {"name", bench_.collection.name(image)},
                       {"status", name_of(mark.status)},
                       {"classes", mark.classes}};
    if (guesses.has(image)) {
      one["guess"] = guesses.classes[image];
      one["probability"] = guesses.probabilities[image];
    }
    if (unreadable.contains(image)) one["error"] = unreadable.at(image);
    all.push_back(std::move(one));
  }
  return all;
}

OrderedJson Actions::state() const {
  const Labels& labels = bench_.labels;
  const Advisor& advisor = bench_.advisor;
  std::vector<int64_t> counts(labels.classes().size());
  for (const Mark& mark : labels.marks()) {
    for (const int32_t label : mark.classes) ++counts[label];
  }
  OrderedJson rise = OrderedJson::array();
  for (const auto& [learnt, score] : advisor.rise()) rise.emplace_back(score_json(score))["learnt"] = learnt;
  return {{"folder", base_name(bench_.collection.folder)},
          {"file", sheet_.path()},
          {"several", labels.are_several()},
          {"classes", labels.classes()},
          {"counts", counts},
          {"images", labels.marks().size()},
          {"ready", bench_.feed.done()},
          {"confirmed", std::ranges::count(labels.marks(), LabelStatus::Confirmed, &Mark::status)},
          {"skipped", std::ranges::count(labels.marks(), LabelStatus::Skipped, &Mark::status)},
          {"unreadable", bench_.feed.unreadable().size()},
          {"can_undo", labels.can_undo()},
          {"uses_names", advisor.uses_names()},
          {"metric", advisor.task().headline().label},
          {"score", score_json(advisor.score())},
          {"fair_score", score_json(advisor.fair_score())},
          {"rise", rise}};
}

}  // namespace resnet::label
