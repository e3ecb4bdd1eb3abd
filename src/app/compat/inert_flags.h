#pragma once

#include <deque>
#include <optional>
#include <span>

#include "app/cli/flags.h"

namespace resnet {

/// Flags of another program that mean nothing here. Each is accepted with a line that says why, or refused.
class InertFlags {
 public:
  struct Group {
    /// A list, in which "?" begins a boolean's name, and "|" an alias.
    std::string_view names;
    std::string_view reason;
  };

  /// The `unsupported` ones are refused unless they are empty or false. A name that is taken keeps its
  /// meaning.
  void add_to(Flags& flags, std::span<const Group> without_effect, std::span<const Group> unsupported);
  /// After parsing. Returns whether any was given. Throws UsageError.
  bool report(Flags& flags) const;

 private:
  struct Declared {
    std::string name;
    std::string_view reason;
  };
  std::vector<Declared> declare(Flags& flags, std::span<const Group> groups, std::string_view verdict);

  std::vector<Declared> without_effect_, unsupported_;
  std::deque<std::string> texts_;
  std::deque<std::optional<bool>> switches_;
};

}  // namespace resnet
