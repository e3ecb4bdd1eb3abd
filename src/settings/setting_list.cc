#include <algorithm>
#include <numeric>
#include <utility>

#include "core/error.h"
#include "settings/setting.h"

namespace resnet {
namespace {

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t cost = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter == b[j - 1] ? 0 : 1)});
      diagonal = std::exchange(row[j], cost);
    }
  }
  return row.back();
}

}  // namespace

std::string with_underscores(std::string_view name) {
  std::string result(name);
  std::ranges::replace(result, '-', '_');
  return result;
}

Setting& SettingList::append(Setting setting) {
  if (is_option(setting.name())) return hidden_.emplace_back(std::move(setting));
  if (find(setting.name()) != nullptr) fail("the flag --{} is declared twice", setting.name());
  return settings_.emplace_back(std::move(setting));
}

void SettingList::add_options(const Model& model) {
  heading(model.name.empty() ? "This program" : model.name);
  for (const Option& option : model.options) {
    const auto bind = [&](auto* variable) -> Setting& { return add(option.name, *variable, option.help); };
    std::visit(bind, option.target).prominent().rerun(Rerun::Requires);
  }
  for (const Option& option : model.options) option_names_.push_back(option.name);
}

bool SettingList::is_option(std::string_view name) const {
  return std::ranges::count(option_names_, name) > 0;
}

void SettingList::validate() {
  for (Setting& setting : settings_) {
    if (setting.spec().required && !setting.given())
      fail_usage("--{} is required; see --help", setting.name());
    setting.validate();
  }
}

void SettingList::fill_defaults() {
  for (std::deque<Setting>* settings : {&settings_, &hidden_}) {
    for (Setting& setting : *settings) {
      const std::optional<std::string>& text = setting.spec().default_text;
      if (text && !setting.given()) setting.set(*text);
    }
  }
}

bool SettingList::has_effect(const Setting& setting) {
  const std::string& needed = setting.spec().needs;
  return needed.empty() || (*this)[needed].text().has_value();
}

std::vector<std::string> SettingList::notes_on_unused() {
  std::vector<std::string> notes;
  for (const Setting& setting : settings_) {
    if (setting.given() && !has_effect(setting))
      notes.push_back(fmt::format("--{} has no effect without --{}.", setting.name(), setting.spec().needs));
  }
  return notes;
}

Setting* SettingList::find(std::string_view name) {
  const std::string wanted = with_underscores(name);
  for (Setting& setting : settings_) {
    if (setting.name() == wanted || std::ranges::count(setting.spec().aliases, wanted) > 0) return &setting;
  }
  return nullptr;
}

Setting& SettingList::operator[](std::string_view name) {
  if (Setting* setting = find(name)) return *setting;
  refuse_unknown(name);
}

void SettingList::refuse_unknown(std::string_view name) const {
  const std::string wanted = with_underscores(name);
  const auto distance = [&](const Setting& setting) { return edit_distance(wanted, setting.name()); };
  const auto nearest = std::ranges::min_element(settings_, {}, distance);
  const size_t likely_typos = std::max<size_t>(1, wanted.size() / 3);
  if (nearest != settings_.end() && distance(*nearest) <= likely_typos)
    fail_usage("unknown flag --{}; did you mean --{}?", name, nearest->name());
  fail_usage("unknown flag --{}; --help_all lists them all", name);
}

}  // namespace resnet
