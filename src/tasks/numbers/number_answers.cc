#include "tasks/numbers/number_answers.h"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "io/json.h"
#include "io/spreadsheet.h"
#include "tasks/numbers/scales.h"

namespace resnet {
namespace {

class NumberAnswers : public AnswerFormat {
 public:
  NumberAnswers(const Readout& readout, const std::vector<std::string>& columns)
      : scales_(readout.scales), columns_(columns), fields_({{kValueOutput, &NumberEstimate::value}}) {
    if (!readout.has_intervals()) return;
    fields_.push_back({kIntervalLowOutput, &NumberEstimate::low});
    fields_.push_back({kIntervalHighOutput, &NumberEstimate::high});
  }

  void add_fields(OrderedJson& json, const Decision& decision) const override {
    json["columns"] = columns_;
    for (const auto& [name, part] : fields_) {
      OrderedJson numbers;
      for (const NumberEstimate& each : estimates_in(decision))
        numbers.push_back(shortest_double(each.*part));
      json[name] = columns_.size() == 1 ? numbers[0] : numbers;
    }
  }

  std::string table_heading() const override { return fmt::format(kRow, "VALUE", "90% INTERVAL", "OF"); }

  Texts table_lines(const Decision& decision) const override {
    Texts lines;
    for (size_t column = 0; column < columns_.size(); ++column) {
      const NumberScale& scale = scales_[column];
      const auto [value, low, high] = estimate(decision.logits[column], scale);
      const std::string interval = scale.margin ? spelt(low, scale) + " to " + spelt(high, scale) : "-";
      lines.push_back(fmt::format(kRow, spelt(value, scale), interval, columns_[column]));
    }
    return lines;
  }

  Texts csv_headings() const override {
    Texts headings;
    for (const std::string& column : columns_) {
      for (const Field& field : fields_)
        headings.push_back(
            csv_text(columns_.size() == 1 ? field.name : fmt::format("{}_{}", field.name, column)));
    }
    return headings;
  }

  Texts csv_cells(const Decision& decision) const override {
    Texts cells;
    for (const float number : details(decision)) cells.push_back(fmt::to_string(number));
    return cells;
  }

  std::string target_cell(const Targets& targets, int64_t example) const override {
    Texts numbers;
    for (const float number : targets.numbers(example))
      numbers.push_back(std::isnan(number) ? "" : fmt::to_string(number));
    return cell_of(numbers);
  }

  std::string answer_cell(const Decision& decision) const override {
    Texts numbers;
    for (const NumberEstimate& each : estimates_in(decision)) numbers.push_back(fmt::to_string(each.value));
    return cell_of(numbers);
  }

  Texts detail_headings() const override { return csv_headings(); }

  std::vector<float> details(const Decision& decision) const override {
    std::vector<float> numbers;
    for (const NumberEstimate& each : estimates_in(decision)) {
      for (const Field& field : fields_) numbers.push_back(each.*field.part);
    }
    return numbers;
  }

 private:
  static constexpr const char* kRow = "{:>11}  {:>20}  {}";

  struct Field {
    const char* name;
    float NumberEstimate::* part;
  };

  /// One number stays a number in a spreadsheet, even with a minus before it.
  static std::string cell_of(const Texts& numbers) {
    return numbers.size() == 1 ? numbers[0] : csv_text(fmt::to_string(fmt::join(numbers, ";")));
  }

  std::vector<NumberEstimate> estimates_in(const Decision& decision) const {
    std::vector<NumberEstimate> all(scales_.size());
    std::ranges::transform(decision.logits, scales_, all.begin(), estimate);
    return all;
  }

  std::vector<NumberScale> scales_;
  const std::vector<std::string>& columns_;
  std::vector<Field> fields_;
};

}  // namespace

std::unique_ptr<AnswerFormat> number_answer_format(const Readout& readout,
                                                   const std::vector<std::string>& columns) {
  return std::make_unique<NumberAnswers>(readout, columns);
}

}  // namespace resnet
