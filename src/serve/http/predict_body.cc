#include "serve/http/predict_body.h"

#include <nlohmann/json.hpp>

#include "core/json.h"
#include "io/text.h"
#include "serve/http/long_strings.h"
#include "serve/http/nested_lists.h"
#include "serve/refusal.h"
#include "serve/uploads.h"

namespace resnet::serve {
namespace {

// Under "instances" or "inputs", lists give the shape. An object either names the input or holds "b64".
class BodyReader : public nlohmann::json_sax<Json> {
 public:
  BodyReader(const Limits& limits, LongStrings& strings) : limits_(limits), strings_(strings) {}

  PredictBody finish() {
    if (!has_tensor_) refuse(Code::InvalidArgument, "Missing 'inputs' or 'instances' key");
    body_.input.shape = lists_.shape();
    if (body_.rows && body_.input.shape.empty()) wrong("'instances' must be a list");
    return std::move(body_);
  }

  bool null() override { return other_value("null"); }
  bool boolean(bool /*value*/) override { return other_value("a boolean"); }
  bool binary(binary_t& /*value*/) override { return other_value("binary"); }
  bool number_integer(int64_t value) override { return number(static_cast<double>(value)); }
  bool number_unsigned(uint64_t value) override { return number(static_cast<double>(value)); }
  bool number_float(double value, const std::string& /*text*/) override { return number(value); }

  bool string(std::string& text) override {
    strings_.restore(text);
    if (depth_ == 1 && field_ == Field::Signature) {
      body_.input.signature = std::move(text);
      return true;
    }
    const bool is_uri = field_ == Field::Tensor && is_data_uri(text);
    if (!std::exchange(awaits_base64_, false) && !is_uri)
      return other_value(R"(text; send a file as {"b64": "..."})");
    std::optional<std::string> file = is_uri ? std::move(text) : from_base64(std::move(text));
    if (!file) wrong("Unable to base64 decode");
    if (std::ssize(body_.input.files) == limits_.max_instances)
      wrong(fmt::format("there are more instances than the {} of --max_instances", limits_.max_instances));
    body_.input.files.push_back(std::move(*file));
    return count_leaf();
  }

  bool start_object(size_t /*size*/) override {
    if (depth_ > 0) begin_container("an object");
    object_is_empty_ = true;
    return descend();
  }

  bool key(std::string& name) override {
    strings_.restore(name);
    const bool first = std::exchange(object_is_empty_, false);
    if (depth_ == 1) return begin_field(name);
    if (field_ != Field::Tensor) return true;
    awaits_base64_ = name == "b64";
    std::string& input = body_.input.key;
    if (!awaits_base64_ && input.empty()) input = name;
    if (!first || (!awaits_base64_ && input != name))
      wrong(fmt::format("the model takes one input, so '{:.100}' is one too many", name));
    return true;
  }

  bool end_object() override {
    if (std::exchange(object_is_empty_, false) && depth_ > 1 && field_ == Field::Tensor)
      wrong("an object is empty");
    --depth_;
    return true;
  }

  bool start_array(size_t /*size*/) override {
    begin_container("a list");
    if (field_ == Field::Tensor) lists_.open();
    return descend();
  }

  bool end_array() override {
    --depth_;
    if (field_ != Field::Tensor) return true;
    if (const char* fault = lists_.close()) wrong(fault);
    return true;
  }

  bool parse_error(size_t position, const std::string& /*token*/, const Json::exception& /*error*/) override {
    refuse(Code::InvalidArgument,
           "JSON Parse error: at offset {}; send JSON, or an image file as the whole body",
           position + strings_.restored());
  }

 private:
  enum class Field { Other, Signature, Tensor };

  [[noreturn]] void wrong(std::string_view cause) const {
    refuse(Code::InvalidArgument, "{} {}",
           body_.rows && depth_ > 2 ? "Failed to process element:" : "JSON Value:", cause);
  }

  bool descend() {
    if (++depth_ > limits_.max_json_depth)
      wrong(fmt::format("it is nested deeper than the {} of --max_json_depth", limits_.max_json_depth));
    return true;
  }

  bool begin_field(const std::string& name) {
    field_ = name == "signature_name"                  ? Field::Signature
             : name == "instances" || name == "inputs" ? Field::Tensor
                                                       : Field::Other;
    if (field_ != Field::Tensor) return true;
    if (std::exchange(has_tensor_, true)) wrong("give one of 'inputs' and 'instances', once");
    body_.rows = name == "instances";
    return true;
  }

  void begin_container(std::string_view what) {
    if (depth_ == 0 || field_ == Field::Signature || awaits_base64_) other_value(what);
  }

  bool other_value(std::string_view what) const {
    if (depth_ == 0) wrong("the body must be an object");
    if (field_ == Field::Signature) wrong("'signature_name' must be text");
    if (field_ == Field::Tensor)
      wrong(fmt::format("expected {}, not {}", awaits_base64_ ? "base64 text" : "numbers or image files",
                        what));
    return true;
  }

  bool number(double value) {
    if (field_ != Field::Tensor || awaits_base64_) return other_value("a number");
    body_.input.numbers.push_back(static_cast<float>(value));
    return count_leaf();
  }

  bool count_leaf() {
    const PredictInput& input = body_.input;
    if (!input.files.empty() && !input.numbers.empty()) wrong("it mixes numbers and image files");
    if (const char* fault = lists_.add_value()) wrong(fault);
    return true;
  }

  const Limits& limits_;
  LongStrings& strings_;
  PredictBody body_;
  Field field_ = Field::Other;
  int depth_ = 0;
  NestedLists lists_;
  bool has_tensor_ = false, awaits_base64_ = false, object_is_empty_ = false;
};

}  // namespace

PredictBody parse_predict_body(std::string_view json, const Limits& limits) {
  LongStrings strings(json);
  BodyReader reader(limits, strings);
  Json::sax_parse(strings.rest(), &reader);
  return reader.finish();
}

}  // namespace resnet::serve
