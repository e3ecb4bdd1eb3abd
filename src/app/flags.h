#pragma once

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace resnet {

/// Thrown by `Flags::parse` when --help has been printed. The command then ends with status 0.
struct HelpShown {};

/// What a rerun in the same model_dir does with a flag.
enum class Rerun {
  Forgets,   ///< not recorded: it applies to this invocation alone
  Inherits,  ///< recorded and taken from the checkpoint if omitted; may change
  Requires,  ///< the same, but a change needs --allow_changes
};

/// One row of a command's table of flags. Its setters chain.
class Flag {
 public:
  /// Another name, such as "resnet_depth" or the originals' short "bs".
  Flag& alias(std::string name);
  /// Listed by --help; the others need --help_all.
  Flag& prominent();
  Flag& required();
  Flag& choices(std::vector<std::string> allowed);
  /// Both ends are allowed.
  Flag& range(double low, double high = 1e15);
  /// A file or folder: never empty, and recorded as an absolute path.
  Flag& path();
  Flag& rerun(Rerun policy);
  /// Another flag that, when given, stops this one being taken from a --config file or a checkpoint.
  Flag& yields_to(std::string rival);

  const std::string& name() const { return name_; }
  Rerun rerun() const { return rerun_; }
  bool is_path() const { return path_; }
  /// True if the command line or a --config file set it.
  bool given() const { return given_; }
  /// The name or alias that it was given under, with underscores.
  const std::string& given_as() const { return given_as_; }

  /// Throws a UsageError that names the flag and what it takes.
  void set(std::string_view text);
  /// Sets it as if the user had.
  void give(std::string_view text);
  /// What `set` would take to give the variable's present value. Nothing if it is an empty optional or text.
  std::optional<std::string> text() const;

 private:
  friend class Flags;
  enum class Kind { Boolean, Integer, Number, Text };

  std::string name_, help_, heading_, given_as_;
  std::vector<std::string> aliases_, choices_, rivals_;
  Kind kind_ = Kind::Text;
  double low_ = -1e15, high_ = 1e15;
  bool prominent_ = false, required_ = false, path_ = false, given_ = false;
  Rerun rerun_ = Rerun::Forgets;
  std::function<void(const std::string&)> store_;
  std::function<std::optional<std::string>()> load_;
};

/// A command's flags, each bound to a variable whose value on entry is the default. The one table from which
/// parsing, --help, --config, the recorded settings and the comparison on resume all follow.
/// Names take underscores or hyphens, and booleans take --x, --nox and --x=False.
class Flags {
 public:
  /// `usage` is such as "resnet check", and `arguments` is what followed it.
  Flags(std::string usage, std::string summary, std::vector<std::string> arguments);

  /// T is bool, int, int64_t, double or std::string, or an optional of one. `target` must outlive the table.
  template <class T>
  Flag& add(std::string name, T& target, std::string help);
  /// Flags added from here on are listed under this heading.
  void heading(std::string text) { heading_ = std::move(text); }
  /// Collects the arguments that are no flags; without it they are wrong usage. `label` is such as "PATH...".
  void positional(std::string label, std::vector<std::string>& target);

  /// Sets the variables from the arguments, and the rest from a --config file. Throws UsageError or
  /// HelpShown.
  void parse();

  /// `parse` calls this last.
  void after_parse(std::function<void()> action) { after_parse_ = std::move(action); }
  /// Sets a flag that was not given, unless a rival of it was.
  void set_default(const std::string& name, std::string_view text);

  /// --json, which every command takes.
  bool json() const { return json_; }
  /// Throws Error if the table has no such flag.
  Flag& operator[](std::string_view name);
  Flag* find(std::string_view name);
  std::deque<Flag>& all() { return flags_; }

  /// Sets flags that the command line left alone from "name: value" or "name=value" lines, or a JSON object.
  /// `origin` names the text in messages.
  void read_config(std::string_view text, const std::string& origin);
  /// Makes `parse` read the "a=1,b=2" that a flag puts in `text`, after the arguments and before --config.
  void read_before_config(const std::string& text, std::string origin);
  /// The flags that `flag` yields to and that were given, other than as false.
  std::vector<const Flag*> given_rivals(const Flag& flag);
  /// The value of every flag that a rerun does not forget.
  std::map<std::string, std::string> recorded() const;

  Flags(const Flags&) = delete;
  Flags& operator=(const Flags&) = delete;

 private:
  size_t parse_flag(size_t index);
  [[noreturn]] void refuse_unknown(const std::string& name) const;
  void print_flag(const Flag& flag, bool all) const;
  void print_help(bool all) const;

  std::string usage_, summary_, heading_, positional_label_, config_, inline_config_origin_;
  const std::string* inline_config_ = nullptr;
  std::vector<std::string> arguments_;
  std::vector<std::string>* positional_ = nullptr;
  std::deque<Flag> flags_;
  std::function<void()> after_parse_;
  bool json_ = false;
};

}  // namespace resnet
