#include "data/sources/layout.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "core/error.h"
#include "image/codecs/decode.h"
#include "io/file.h"
#include "io/text.h"

namespace resnet {
namespace {

constexpr std::pair<std::string_view, Split> kSplitWords[] = {
    {"train training trn", Split::Train},
    {"val valid validation validate validating dev eval evaluation", Split::Validation},
    {"test testing tst holdout", Split::Test}};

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

bool is_among(std::string_view word, std::string_view list) {
  for (size_t at = list.find(word); at < list.size(); at = list.find(word, at + 1)) {
    if ((at == 0 || list[at - 1] == ' ') && list.substr(at, list.find(' ', at) - at) == word) return true;
  }
  return false;
}

bool has_word(std::string_view name, std::string_view list) {
  return std::ranges::any_of(words_of(name), [&](const std::string& word) { return is_among(word, list); });
}

std::string letters_of(std::string_view name) { return fmt::to_string(fmt::join(words_of(name), "")); }

bool is_note(std::string_view name) {
  return has_word(
             name,
             "readme license licence credits attribution attributions checksum checksums sums submission "
             "predictions boxes bbox bboxes solution") ||
         is_among(extension_of(name), "ipynb py sh log pdf mp4 mov avi mkv webm wav mp3 dcm xmp aae");
}

bool may_be_list(std::string_view name) {
  return is_among(extension_of(name), kListExtensions) && !is_note(name);
}

std::optional<Split> split_in_name(std::string_view name) {
  std::set<Split> found;
  for (const std::string& word : words_of(name)) {
    for (const std::string_view ending : kJoinedEndings) {
      for (const auto& [stems, split] : kSplitWords) {
        if (word.ends_with(ending) && is_among(word.substr(0, word.size() - ending.size()), stems))
          found.insert(split);
      }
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
  const size_t dot = name.rfind('.');
  return dot == std::string_view::npos || name.find('/', dot) != std::string_view::npos
             ? ""
             : lower_ascii(name.substr(dot + 1));
}

std::string stem_of(std::string_view name) { return std::string(name.substr(0, name.rfind('.'))); }

bool has_image_extension(std::string_view name) {
  constexpr std::string_view kExtensions[] = {"jpg",  "jpeg", "png", "jpe",  "jfif", "webp",
                                              "bmp",  "gif",  "tif", "tiff", "heic", "heif",
                                              "avif", "ppm",  "pgm", "pbm",  "pnm",  "pfm"};
  const std::string extension = extension_of(name);
  return !extension.empty() && std::ranges::find(kExtensions, extension) != std::end(kExtensions);
}

std::string first_bytes_of(const std::string& path) {
  const FileReader file(path);
  return file.read(0, std::min<int64_t>(file.size(), kSniffBytes));
}

bool begins_like_image(const std::string& path) {
  try {
    return is_file(path) && sniff_format(first_bytes_of(path)).has_value();
  } catch (const IoError&) {
    return false;
  }
}

bool is_clutter(std::string_view name) {
  constexpr std::string_view kNames[] = {"thumbs.db",    "thumbnails",  "desktop.ini",
                                         "__macosx",     "__pycache__", "@eadir",
                                         "$recycle.bin", "lost+found",  "system volume information"};
  return name.starts_with('.') || name.starts_with("~$") || std::ranges::count(kNames, lower_ascii(name)) > 0;
}

}  // namespace resnet
