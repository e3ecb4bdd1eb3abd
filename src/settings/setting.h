#pragma once

#include <fmt/core.h>

#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "core/clock.h"
#include "resnet/config.h"

/// A setting is a typed variable with a name. This is the one place where its value becomes text, or comes
/// from it: for a flag, a key of a file, a model's default and a checkpoint alike.
namespace resnet {

/// What a rerun in the same model_dir does with a setting.
enum class Rerun {
  Forgets,   ///< not recorded: it applies to this invocation alone
  Inherits,  ///< recorded, and taken from the checkpoint if omitted; may change
  Requires,  ///< the same, but a change needs --allow_changes
};

/// One row of a table, bound to a variable that must outlive it. Its setters chain.
class Setting {
 public:
  template <class... T>
  using PlainOrOptional = std::variant<bool*, int*, int64_t*, double*, std::string*, std::optional<T>*...>;
  using Variable = PlainOrOptional<bool, int, int64_t, double, std::string, DType, LossScaling, Split,
                                   Seconds, std::vector<int>, std::vector<double>, std::vector<std::string>>;
  enum class Kind { Boolean, Integer, Number, Text, Path, List, Classes };

  static constexpr double kUnbounded = 1e15;

  struct Spec {
    std::string name, help, heading;
    Kind kind = Kind::Text;
    std::vector<std::string> aliases, choices;
    std::vector<std::pair<std::string, std::string>> synonyms;
    double low = -kUnbounded, high = kUnbounded;
    std::optional<std::string> default_text;
    Rerun rerun = Rerun::Forgets;
    std::vector<std::string> excluded_by, follows;
    std::string needs;
    bool prominent = false, required = false, output = false, accumulates = false;
  };

  Setting(std::string name, Variable variable, std::string help, std::string heading = {});

  /// Another name, such as "resnet_depth" or the originals' short "bs".
  Setting& alias(std::string name);
  /// Listed by --help; the others need --help_all.
  Setting& prominent();
  Setting& required();
  /// A file or folder: never empty, and recorded as an absolute path.
  Setting& path();
  /// A text for `parse_classes`, in which a list's items are lines, since they may hold spaces and commas.
  Setting& classes();
  /// For a list, both limits apply to each item.
  Setting& choices(std::vector<std::string> allowed);
  Setting& range(double low, double high = kUnbounded);
  /// Takes `spelling` for the choice `meaning`.
  Setting& synonym(std::string spelling, std::string meaning);
  /// The value where nothing else gives one.
  template <class T>
  Setting& by_default(const T& value) {
    spec_.default_text = fmt::format("{}", value);
    return *this;
  }
  Setting& rerun(Rerun policy);
  /// A stored value is dropped when one of these other settings is given a new one.
  Setting& excluded_by(std::vector<std::string> names);
  /// A stored value that was derived is worked out anew when one of these changes.
  Setting& follows(std::vector<std::string> names);
  /// Without that other setting, this one has no effect and is not recorded.
  Setting& needs(std::string name);
  /// It is about where results go, which a copy of the run must not share: settings.yaml leaves it out.
  Setting& output();
  /// Its flag may come several times, and the texts are then joined by commas.
  Setting& accumulates();

  const Spec& spec() const { return spec_; }
  const std::string& name() const { return spec_.name; }

  /// True once `set` was called, or if the variable is an optional with a value.
  bool given() const;
  /// Throws a UsageError that names the setting and what it takes.
  void set(std::string_view text);
  /// Takes the value that the variable has as given.
  void mark_given() { was_set_ = true; }
  void clear();
  /// Holds a value that a program has put in the variable to the same limits.
  void validate();
  /// The value, always in one spelling. Nothing if it is absent or empty.
  std::optional<std::string> text() const;
  /// Whether `set(text)` would leave the value as it is.
  bool equals(std::string_view text) const;

 private:
  Spec spec_;
  Variable variable_;
  bool was_set_ = false;
};

/// Settings in order, each under a heading.
class SettingList {
 public:
  /// Throws Error if the name is taken, other than by an option.
  template <class T>
  Setting& add(std::string name, T& variable, std::string help) {
    return append({std::move(name), &variable, std::move(help), heading_});
  }
  /// Settings added from here on are listed under this heading.
  void heading(std::string text) { heading_ = std::move(text); }
  /// Adds a model's options. Each takes the place of any later setting of its name, so that a program may
  /// name its flags freely.
  void add_options(const Model& model);

  /// By name or alias, with underscores or hyphens. Null if there is none.
  Setting* find(std::string_view name);
  /// Refuses a name that is unknown.
  Setting& operator[](std::string_view name);
  /// Throws a UsageError that suggests the nearest name.
  [[noreturn]] void refuse_unknown(std::string_view name) const;
  bool is_option(std::string_view name) const;

  /// Throws UsageError on a value out of its limits, or if a required one is missing.
  void validate();
  /// Gives its default to each setting that has one and is still open.
  void fill_defaults();
  /// Whether a setting's `needs` are met.
  bool has_effect(const Setting& setting);
  /// A line for each setting that was given, and has no effect.
  std::vector<std::string> notes_on_unused();

  auto begin() { return settings_.begin(); }
  auto end() { return settings_.end(); }
  size_t size() const { return settings_.size(); }

 private:
  Setting& append(Setting setting);

  std::deque<Setting> settings_, hidden_;
  std::vector<std::string> option_names_;
  std::string heading_;
};

std::string with_underscores(std::string_view name);

}  // namespace resnet
