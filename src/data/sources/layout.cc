#include "data/sources/layout.h"

#include <algorithm>
#include <set>

#include "core/error.h"
#include "image/codecs/decode.h"
#include "io/file.h"
#include "io/text.h"

namespace resnet {
namespace {

constexpr std::pair<std::string_view, Split> kSplitWords[] = {{"train", Split::Train},
                                                              {"training", Split::Train},
                                                              {"trn", Split::Train},
                                                              {"val", Split::Validation},
                                                              {"valid", Split::Validation},
                                                              {"validation", Split::Validation},
                                                              {"validate", Split::Validation},
                                                              {"validating", Split::Validation},
                                                              {"dev", Split::Validation},
                                                              {"eval", Split::Validation},
                                                              {"evaluation", Split::Validation},
                                                              {"test", Split::Test},
                                                              {"testing", Split::Test},
                                                              {"tst", Split::Test},
                                                              {"holdout", Split::Test}};

/// What people join to those without a separator, as in "trainset".
constexpr std::string_view kJoinedEndings[] = {"", "set", "data", "images", "imgs", "img", "labels", "list"};

}  // namespace

std::vector<std::string> words_of(std::string_view name) {
  const auto is_lower = [](char c) { return c >= 'a' && c <= 'z'; };
  const auto is_upper = [](char c) { return c >= 'A' && c <= 'Z'; };
  std::vector<std::string> words;
  char previous = ' ';
  for (const char c : name) {
    const bool in_word = is_lower(previous) || is_upper(previous);
    if (is_lower(c) || is_upper(c)) {
      if (!in_word || (is_upper(c) && is_lower(previous))) words.emplace_back();
      words.back() += lower_ascii({&c, 1});
    }
    previous = c;
  }
  return words;
}

std::optional<Split> split_in_name(std::string_view name) {
  std::set<Split> found;
  for (const std::string& word : words_of(name)) {
    for (const auto& [stem, split] : kSplitWords) {
      if (word.starts_with(stem) && std::ranges::count(kJoinedEndings, word.substr(stem.size())) > 0)
        found.insert(split);
    }
  }
  return found.size() == 1 ? std::optional(*found.begin()) : std::nullopt;
}

std::string conversion_state(const std::string& folder) {
  const std::string path = join_path(folder, kConversionFile);
  const std::string text = is_file(path) ? read_file(path) : "";
  return text.starts_with(kConversionHeading) ? text : "";
}

void require_finished_conversion(const std::string& place, const std::string& state) {
  if (state.empty() || state.ends_with(kConversionFinished)) return;
  fail(
      "{}: its conversion is unfinished; run the same `resnet convert` again, and it will go on where it "
      "stopped",
      place);
}

std::string extension_of(std::string_view name) {
  const size_t dot = name.find_last_of("./");
  return dot == std::string_view::npos || name[dot] == '/' ? "" : lower_ascii(name.substr(dot + 1));
}

bool has_image_extension(std::string_view name) {
  constexpr std::string_view kExtensions[] = {"jpg",  "jpeg", "jpe", "jfif", "png",  "webp",
                                              "bmp",  "gif",  "tif", "tiff", "heic", "heif",
                                              "avif", "ppm",  "pgm", "pbm",  "pnm",  "pfm"};
  return std::ranges::count(kExtensions, extension_of(name)) > 0;
}

std::string first_bytes_of(const std::string& path) {
  const FileReader file(path);
  return file.read(0, std::min<int64_t>(file.size(), kSniffBytes));
}

bool is_clutter(std::string_view name) {
  constexpr std::string_view kNames[] = {
      "thumbs.db", "desktop.ini",  "__macosx",   "__pycache__",
      "@eadir",    "$recycle.bin", "lost+found", "system volume information"};
  return name.starts_with('.') || std::ranges::count(kNames, lower_ascii(name)) > 0;
}

bool is_own_output(const std::string& folder, const std::vector<std::string>& names) {
  // Nothing that we write is an image, so a folder that holds one is the user's.
  if (std::ranges::any_of(names, has_image_extension)) return false;
  return std::ranges::any_of(names, [&](const std::string& name) {
    if (name == kConversionFile) return !conversion_state(folder).empty();
    const bool is_version = name.find_first_not_of("0123456789") == std::string::npos;
    const auto exported = [&](const char* file) { return is_file(join_path(join_path(folder, name), file)); };
    if (is_version)
      return exported("model.safetensors") || exported("model.onnx") || exported("saved_model.pb");
    return name == kLockFile || name.ends_with(".safetensors") || name.starts_with("events.out.tfevents.");
  });
}

}  // namespace resnet
