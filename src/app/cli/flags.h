#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "settings/stored_settings.h"

namespace resnet {

/// Thrown by `Flags::parse` when --help has been printed. The command then ends with status 0.
struct HelpShown {};

/// A command's settings, as its flags. Names take underscores or hyphens, and booleans take --x, --nox and
/// --x=False.
class Flags : public SettingList {
 public:
  /// The heading of the flags that every command has.
  static constexpr const char* kGeneral = "General";

  /// `usage` is such as "resnet check", and `arguments` is what followed it.
  Flags(std::string usage, std::string summary, std::vector<std::string> arguments);
  Flags(const Flags&) = delete;
  Flags& operator=(const Flags&) = delete;

  /// Collects the arguments that are no flags; without it they are wrong usage. `label` is such as "PATH...".
  void positional(std::string label, std::vector<std::string>& target);
  /// Makes `parse` read the "a=1,b=2" that a flag puts in `text`, after the arguments and before --config.
  void read_before_config(const std::string& text, std::string origin);
  /// `parse` calls this once it has the arguments, so that what it gives counts as they do, before any file.
  void after_arguments(std::function<void()> action) { after_arguments_ = std::move(action); }
  /// `parse` calls this last.
  void after_parse(std::function<void()> action) { after_parse_ = std::move(action); }

  /// Sets the variables from the arguments, and the rest from a --config file. Throws UsageError or
  /// HelpShown.
  void parse();
  /// Sets flags that are still open from a file's text. `origin` names it in messages.
  void read_config(std::string_view text, const std::string& origin);
  /// Sets a flag as if the user had, in place of whatever a file has given it.
  void give(const std::string& name, std::string_view text);

  /// --json, which every command takes.
  bool json() const { return json_; }
  /// Whether the user wrote this very name or alias.
  bool was_spelled(const std::string& name) const { return spellings_.contains(name); }
  /// The flags whose values a file had marked as derived.
  const SettingNames& derived() const { return derived_; }

 private:
  std::vector<std::string> respelled_arguments();
  void parse_arguments();
  void take_positional(const std::vector<std::string>& words);

  std::string usage_, summary_, config_, inline_config_origin_;
  const std::string* inline_config_ = nullptr;
  std::vector<std::string> arguments_;
  std::vector<std::string>* positional_ = nullptr;
  std::function<void()> after_arguments_, after_parse_;
  SettingNames spellings_, derived_;
  bool json_ = false;
};

}  // namespace resnet
