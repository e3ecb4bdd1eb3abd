#include "data/sources/lists/documents.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "core/error.h"
#include "core/json.h"
#include "core/machine.h"
#include "data/sources/layout.h"
#include "formats/workbook.h"
#include "formats/xml.h"
#include "io/file.h"
#include "io/text.h"

namespace resnet {
namespace {

constexpr int64_t kMaxDocumentBytes = 256 << 20;
constexpr size_t kMostColumns = 4096;

void require_size(int64_t bytes, const std::string& path) {
  if (bytes <= kMaxDocumentBytes) return;
  throw UnreadableText(fmt::format("{}: is larger than the limit of {}; save the labels as CSV", path,
                                   format_bytes(kMaxDocumentBytes)));
}

/// The result is discarded if the text is no JSON.
Json parse_json(std::string_view text, const std::string& path) {
  require_size(std::ssize(text), path);
  const auto keep_nothing = [&](int depth, Json::parse_event_t /*event*/, const Json& /*parsed*/) {
    if (depth <= kDeepestNesting) return false;
    throw UnreadableText(
        fmt::format("{}: nests more than {} levels; save the labels as CSV", path, kDeepestNesting));
  };
  std::ignore = Json::parse(text, keep_nothing, /*allow_exceptions=*/false);
  return Json::parse(text, nullptr, /*allow_exceptions=*/false);
}

std::string cell_of(const Json& value) {
  if (value.is_string()) return std::string(trim(value.get_ref<const std::string&>()));
  // Label Studio's, FiftyOne's and Vertex AI's, where an object stands for one value.
  for (const char* key : {"choices", "label", "displayName", "aiplatform.googleapis.com/ml_use"}) {
    if (value.contains(key)) return cell_of(value.at(key));
  }
  if (value.is_object()) return "";
  if (!value.is_array()) return value.is_null() ? "" : value.dump();
  std::vector<std::string> items;
  for (const Json& item : value) items.push_back(cell_of(item));
  std::erase(items, "");
  return fmt::to_string(fmt::join(items, ";"));
}

/// A task has its image under "data", and its classes in the results of the annotations that were not
/// cancelled.
Json flat_label_studio_task(const Json& task) {
  std::set<std::string> choices;
  for (const Json& annotation : task.at("annotations")) {
    if (!annotation.is_object() || annotation.value("was_cancelled", Json()) == true) continue;
    for (const Json& result : annotation.value("result", Json::array())) {
      if (result.is_object() && result.contains("value")) choices.insert(cell_of(result.at("value")));
    }
  }
  Json flat = task.at("data");
  flat["label"] = choices;
  return flat;
}

/// Whether the keys by which Label Studio, FiftyOne or Vertex AI give a box are anywhere in `value`.
bool mentions_box(const Json& value) {
  for (const char* key : {"rectanglelabels", "polygonlabels", "bounding_box", "boundingBoxAnnotations"}) {
    if (value.contains(key)) return true;
  }
  return value.is_structured() && std::any_of(value.begin(), value.end(), mentions_box);
}

class TableBuilder {
 public:
  /// `line` is for messages, and by default the record's number.
  void add(const Json& record, int64_t line = 0) {
    if (!record.is_object()) return;
    const bool is_task = record.contains("annotations") && record.value("data", Json()).is_object();
    const Json flat = is_task ? flat_label_studio_task(record) : record;
    has_boxes |= mentions_box(record) && (!is_task || cell_of(flat.at("label")).empty());
    CsvRow row = {line > 0 ? line : std::ssize(rows_)};
    for (const auto& [key, value] : flat.items()) {
      if (!columns_.contains(key) && columns_.size() == kMostColumns) continue;
      const auto [column, is_new] = columns_.try_emplace(key, columns_.size());
      if (is_new) rows_[0].cells.push_back(key);
      std::string cell = cell_of(value);
      if (cell.empty()) continue;
      row.cells.resize(std::max(row.cells.size(), column->second + 1));
      row.cells[column->second] = std::move(cell);
    }
    if (!row.cells.empty()) rows_.push_back(std::move(row));
  }

  /// A row for each label, or one without.
  void add_labelled(const Json& file, const Json& labels) {
    for (const Json& label : labels.is_array() && !labels.empty() ? labels : Json::array({labels}))
      add({{"file", file}, {"label", label}});
  }
  Document finish() { return {{std::move(rows_)}, has_boxes}; }

  bool has_boxes = false;

 private:
  std::map<std::string, size_t> columns_;
  std::vector<CsvRow> rows_ = {CsvRow()};
};

void add_coco(const Json& coco, TableBuilder& table) {
  Json names;
  std::map<std::string, std::set<std::string>> labels;
  for (const Json& category : coco.at("categories")) names[cell_of(category.at("id"))] = category.at("name");
  for (const Json& annotation : coco.at("annotations")) {
    labels[cell_of(annotation.at("image_id"))].insert(
        cell_of(names.at(cell_of(annotation.at("category_id")))));
    table.has_boxes |=
        !annotation.value("bbox", Json()).empty() || !annotation.value("segmentation", Json()).empty();
  }
  for (const Json& image : coco.at("images"))
    table.add_labelled(image.at("file_name"), labels[cell_of(image.at("id"))]);
}

void add_fiftyone(const Json& dataset, TableBuilder& table) {
  const Json classes = dataset.value("classes", Json());
  for (const auto& [file, value] : dataset.at("labels").items()) {
    Json labels = value.is_array() ? value : Json::array({value});
    for (Json& label : labels) {
      Json& target = label.contains("label") ? label.at("label") : label;
      if (target.is_number_unsigned() && classes.is_array()) target = classes.at(target.get<size_t>());
    }
    table.add_labelled(file, labels);
  }
}

std::optional<Document> read_json(std::string_view text, const std::string& path) {
  TableBuilder table;
  const std::vector<std::string_view> lines = split_lines(text);
  const auto first = std::ranges::find_if(lines, [](std::string_view line) { return !trim(line).empty(); });
  if ((trim(*first) != trim(text) || path.ends_with(".jsonl")) && parse_json(*first, path).is_object()) {
    for (int64_t line = 1; line <= std::ssize(lines); ++line) {
      if (trim(lines[line - 1]).empty()) continue;
      const Json record = parse_json(lines[line - 1], path);
      if (!record.is_object())
        fail("{}: line {} is no JSON object, as the first is; repair or remove it", path, line);
      table.add(record, line);
    }
    return table.finish();
  }
  const Json json = parse_json(text, path);
  if (json.is_discarded()) return std::nullopt;
  if (json.contains("images") && json.contains("annotations") && json.contains("categories")) {
    add_coco(json, table);
  } else if (json.contains("labels") && json.at("labels").is_object()) {
    add_fiftyone(json, table);
  } else {
    // The keys may be the files or the classes.
    for (const auto& [key, value] : json.items())
      json.is_array() ? table.add(value) : table.add_labelled(key, value);
  }
  return table.finish();
}

/// Boxes beside tags change nothing.
Document read_cvat(std::string_view text, const std::string& path) {
  TableBuilder by_tags, by_shapes;
  std::set<std::string> tags, shapes;
  bool has_tags = false;
  read_xml(text, path, [&](XmlPath open) {
    if (open[0].name != "annotations" || open.size() < 2 || open[1].name != "image") return;
    if (open.size() == 3) (open[2].name == "tag" ? tags : shapes).insert(open[2].attribute("label"));
    if (open.size() > 2) return;
    has_tags |= !tags.empty();
    by_shapes.has_boxes |= !shapes.empty();
    by_tags.add_labelled(open[1].attribute("name"), std::exchange(tags, {}));
    by_shapes.add_labelled(open[1].attribute("name"), std::exchange(shapes, {}));
  });
  return (has_tags ? by_tags : by_shapes).finish();
}

/// CUB numbers its images in one list, and says by those numbers in another which are for training.
Document read_numbered_lists(std::string_view images, const std::string& splits_path) {
  std::map<std::string, std::string> splits;
  for (const CsvRow& row :
       parse_csv(decode_text(read_file(splits_path), splits_path), Delimiter::EverySpace, ""))
    splits[row.cells[0]] = row.cells.back();
  TableBuilder table;
  for (const std::string_view line : split_lines(images)) {
    const std::string number(line.substr(0, line.find(' ')));
    if (!number.empty() && !splits.contains(number))
      throw UnreadableText(
          fmt::format("{}: has no line for the image numbered {}; add it", splits_path, number));
    table.add({{"file", line.substr(number.size())}, {"is_training_image", splits[number]}});
  }
  return table.finish();
}

}  // namespace

std::optional<Document> read_document(const std::string& path, std::string& text) {
  if (is_among(extension_of(path), "xls ods"))
    fail("{}: only .xlsx workbooks are read; save it as that, or as CSV", path);
  if (is_file(path) && first_bytes_of(path).starts_with("PK\3\4")) {
    Document workbook;
    for (Sheet& sheet : read_workbook(path, kMaxDocumentBytes)) {
      std::vector<CsvRow>& rows = workbook.sheets.emplace_back();
      for (auto& [number, cells] : sheet) rows.push_back({number, std::move(cells)});
    }
    return workbook;
  }
  if (is_among(extension_of(path), "json xml")) require_size(file_info(path).value_or(FileInfo()).size, path);
  if (extension_of(path) == "xml") return read_cvat(read_file(path), path);
  text = decode_text(read_file(path), path);
  const std::string cubs_splits = join_path(parent_path(path), "train_test_split.txt");
  if (base_name(path) == "images.txt" && is_file(cubs_splits)) return read_numbered_lists(text, cubs_splits);
  try {
    return trim(text).starts_with('{') || trim(text).starts_with('[') ? read_json(text, path) : std::nullopt;
  } catch (const Json::exception& error) {
    fail("{}: is not as COCO or FiftyOne has it ({}); save the labels as CSV", path, error.what());
  }
}

}  // namespace resnet
