#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "data/dataset.h"

namespace resnet {

/// A label beyond this is taken for damage.
inline constexpr int64_t kMaxClasses = 1'000'000;

/// The one spelling under which a class is known.
std::string class_name(std::string_view text);

/// "1" for 1, 01, +1, 1.0 and 1,0. Nothing for any other text than a whole number, of any length.
std::optional<std::string> whole_number(std::string_view text);

/// "0", "1" and so on.
std::vector<std::string> numbered_classes(int64_t count);
bool are_numbered(const std::vector<std::string>& names);
/// Those of TensorFlow's official ImageNet models: 1,001, of which the first is unused.
bool are_official_imagenet(const std::vector<std::string>& names);

/// Sorted as bytes, or by value if all are integers.
std::vector<std::string> ordered_classes(const std::set<std::string>& names);

/// Throws Error if two differ only in letter case, width or a trailing stop.
void refuse_lookalikes(const std::vector<std::string>& names, const std::string& origin);

std::map<std::string, int32_t> class_positions(const std::vector<std::string>& names);

/// Finds a class by its name, or else by another spelling of its number.
class ClassPositions {
 public:
  explicit ClassPositions(const std::vector<std::string>& names);
  /// -1 if there is none.
  int32_t of(const std::string& name) const;

 private:
  std::map<std::string, int32_t> by_name_, by_number_;
};

/// Such as "miner; rust", or "none".
std::string join_classes(std::span<const int32_t> classes, const std::vector<std::string>& names);
/// Its classes in that way, its numbers, or its condition.
std::string describe_target(const Targets& targets, int64_t example, const std::vector<std::string>& names);

/// Such as "in 5 classes", to follow a count of the data's images.
std::string describe_targets(const Dataset& data);

/// What numbers are of, where no heading says.
inline constexpr const char* kUnnamedColumn = "value";
/// A lone column without a heading may be any other.
bool are_same_columns(const std::vector<std::string>& a, const std::vector<std::string>& b);

/// The first few, quoted, for a message.
std::string quote_some(const std::vector<std::string>& names);

struct LabelsFile {
  std::string path;
  std::vector<std::string> names;
};
/// The lines of any file that has one name on each, without blank ones, quotes and line numbers.
std::vector<std::string> read_label_lines(const std::string& path);
/// The same of a file's decoded text.
std::vector<std::string> label_lines(std::string_view text);
/// Those as the names of classes. Throws Error if there is none, or one comes twice.
LabelsFile read_labels_file(const std::string& path);
/// --labels_file, else labels.txt in `folder` if it is there.
std::optional<LabelsFile> find_labels_file(const DataOptions& options, const std::string& folder);

/// What numeric labels call the first class, 0 or 1, if that can be told from those in `used` and the number
/// of classes.
std::optional<int> infer_label_offset(const std::set<int64_t>& used, std::optional<int64_t> classes);
[[noreturn]] void fail_ambiguous_offset(const std::string& origin, const std::set<int64_t>& used);

}  // namespace resnet
