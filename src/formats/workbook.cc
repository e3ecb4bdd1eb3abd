#include "formats/workbook.h"

#include <utility>

#include "core/error.h"
#include "core/machine.h"
#include "formats/archive.h"
#include "formats/xml.h"
#include "io/text.h"

namespace resnet {
namespace {

/// 2 for "C7". Nothing if the cell has no address, and so follows the one before.
std::optional<size_t> column_of(std::string_view address) {
  constexpr size_t kMostLetters = 3, kAlphabet = 26;
  size_t number = 0;
  for (const char letter : address.substr(0, kMostLetters)) {
    if (letter >= 'A' && letter <= 'Z') number = number * kAlphabet + (letter - 'A' + 1);
  }
  return number > 0 ? std::optional(number - 1) : std::nullopt;
}

/// A string may come in runs of several styles, and with a phonetic guide, which is no part of it.
bool is_run_of_text(XmlPath path) {
  return path.size() > 1 && path.back().name == "t" && path[path.size() - 2].name != "rPh";
}

class WorkbookReader {
 public:
  WorkbookReader(const std::string& path, int64_t max_bytes) : path_(path), max_bytes_(max_bytes) {}

  std::vector<Sheet> read() {
    const FileReader file(path_);
    ArchiveReader archive(file);
    std::vector<std::string> parts;
    while (const std::optional<ArchiveEntry> entry = archive.next()) {
      const bool is_sheet = entry->name.starts_with("xl/worksheets/") && entry->name.ends_with(".xml");
      if (!is_sheet && entry->name != "xl/sharedStrings.xml") continue;
      std::string part;
      archive.read([&](std::string_view piece) {
        spend(unpacked_bytes_, piece.size());
        part += piece;
      });
      if (is_sheet) {
        parts.push_back(std::move(part));
      } else {
        read_shared_strings(part);
      }
    }
    std::vector<Sheet> sheets;
    sheets.reserve(parts.size());
    for (const std::string& part : parts) sheets.push_back(read_sheet(part));
    return sheets;
  }

 private:
  void spend(int64_t& spent, size_t bytes) const {
    spent += static_cast<int64_t>(bytes);
    if (spent <= max_bytes_) return;
    throw UnreadableText(fmt::format("{}: unpacks to more than the limit of {}; save the labels as CSV",
                                     path_, format_bytes(max_bytes_)));
  }

  void read_shared_strings(std::string_view part) {
    std::string text;
    read_xml(part, path_, [&](XmlPath path) {
      if (is_run_of_text(path)) text += path.back().text;
      if (path.back().name != "si") return;
      spend(cell_bytes_, sizeof(std::string));
      shared_strings_.push_back(std::exchange(text, {}));
    });
  }

  const std::string& shared_string(std::string_view number) const {
    const int64_t index = parse_integer(number).value_or(-1);
    if (index < 0 || index >= std::ssize(shared_strings_))
      fail("{}: a cell's text is missing; save the workbook again", path_);
    return shared_strings_[index];
  }

  Sheet read_sheet(std::string_view part) {
    Sheet sheet;
    std::vector<std::string> row;
    std::string value;
    size_t column = 0;
    int64_t number = 0;
    read_xml(part, path_, [&](XmlPath path) {
      const XmlElement& element = path.back();
      if (element.name == "v" || is_run_of_text(path)) {
        value += element.text;
      } else if (element.name == "c") {
        column = column_of(element.attribute("r")).value_or(column);
        if (element.attribute("t") == "s" && !value.empty()) value = shared_string(value);
        put(row, column++, trim(std::exchange(value, {})));
      } else if (element.name == "row") {
        number = parse_integer(element.attribute("r")).value_or(number + 1);
        if (!row.empty()) sheet[number] = std::exchange(row, {});
        column = 0;
      }
    });
    return sheet;
  }

  void put(std::vector<std::string>& row, size_t column, std::string_view cell) {
    if (cell.empty()) return;
    const size_t width = std::max(row.size(), column + 1);
    spend(cell_bytes_, (width - row.size()) * sizeof(std::string) + cell.size());
    row.resize(width);
    row[column] = cell;
  }

  const std::string& path_;
  int64_t max_bytes_;
  int64_t unpacked_bytes_ = 0, cell_bytes_ = 0;
  std::vector<std::string> shared_strings_;
};

}  // namespace

std::vector<Sheet> read_workbook(const std::string& path, int64_t max_bytes) {
  return WorkbookReader(path, max_bytes).read();
}

}  // namespace resnet
