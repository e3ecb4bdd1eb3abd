#include "serve/http/infer_body.h"

#include <nlohmann/json.hpp>

#include "core/json.h"
#include "core/shape.h"
#include "io/text.h"
#include "serve/http/http.h"
#include "serve/http/long_strings.h"
#include "serve/http/nested_lists.h"
#include "serve/refusal.h"

namespace resnet::serve {
namespace {

constexpr std::string_view kData = "/inputs[]/data";

// Knows each value by its path, such as "/inputs[]/shape[]", and passes over those that it does not know.
class InferReader : public nlohmann::json_sax<Json> {
 public:
  InferReader(const Limits& limits, LongStrings& strings) : limits_(limits), strings_(strings) {}

  InferRequest finish(std::string_view raw) {
    if (inputs_ != 1) refuse(Code::InvalidArgument, "'inputs' must list one tensor, not {}", inputs_);
    if (raw_size_.value_or(0) != std::ssize(raw)) {
      refuse(Code::InvalidArgument, "binary_data_size is {}, but {} bytes follow the JSON of {}",
             raw_size_.value_or(0), raw.size(), kJsonLengthHeader);
    }
    if (raw_size_) tensor_.raw = raw;
    if (lists_.shape().size() > 1 && lists_.shape() != tensor_.shape) {
      refuse(Code::InvalidArgument, "the data is nested as {}, and its shape is {}",
             to_string(lists_.shape()), to_string(tensor_.shape));
    }
    request_.input = input_of(std::move(tensor_), limits_);
    for (const auto& [name, is_binary] : outputs_)
      request_.outputs.push_back({name, is_binary.value_or(request_.is_binary)});
    return std::move(request_);
  }

  bool null() override { return !in_data_ || wrong("null"); }
  bool binary(binary_t& /*value*/) override { return other("binary"); }
  bool number_unsigned(uint64_t value) override {
    return number_integer(static_cast<int64_t>(std::min<uint64_t>(value, INT64_MAX)));
  }
  bool number_float(double value, const std::string& /*text*/) override {
    return in_data_ ? add_number(value) : other("a fraction");
  }

  bool number_integer(int64_t value) override {
    constexpr size_t kMostAxesRead = 16;
    if (in_data_) return add_number(static_cast<double>(value));
    if (path_ == "/inputs[]/parameters/binary_data_size") {
      raw_size_ = value;
    } else if (path_ == "/inputs[]/shape[]" && tensor_.shape.size() < kMostAxesRead) {
      tensor_.shape.push_back(value);
    } else {
      other("a further number");
    }
    return true;
  }

  bool boolean(bool value) override {
    if (path_ == "/parameters/binary_data_output") {
      request_.is_binary = value;
    } else if (path_ == "/outputs[]/parameters/binary_data") {
      outputs_.back().second = value;
    } else {
      other("a boolean");
    }
    return true;
  }

  bool string(std::string& text) override {
    strings_.restore(text);
    if (in_data_) {
      if (std::ssize(tensor_.texts) == limits_.max_instances) wrong("more instances than --max_instances");
      tensor_.texts.push_back(std::move(text));
      return checked(lists_.add_value());
    }
    std::string* const field = path_ == "/id"                  ? &request_.id
                               : path_ == "/inputs[]/name"     ? &tensor_.name
                               : path_ == "/inputs[]/datatype" ? &tensor_.datatype
                               : path_ == "/outputs[]/name"    ? &outputs_.back().first
                                                               : nullptr;
    if (field == nullptr) return other("text");
    *field = std::move(text);
    return true;
  }

  bool start_object(size_t /*size*/) override {
    if (path_ == "/inputs[]") {
      if (++inputs_ > 1) wrong("a second tensor");
    } else if (path_ == "/outputs[]") {
      if (outputs_.size() == kMostAskedOutputs) wrong("so many outputs");
      outputs_.emplace_back();
    } else if (!path_.empty()) {
      other("an object");
    }
    return descend();
  }

  bool key(std::string& name) override {
    constexpr size_t kLongestKey = 64;
    strings_.restore(name);
    path_.resize(lengths_.back());
    if (path_ == "/outputs[]/parameters") require_plain_output(name);
    // No key may pass for a path.
    const bool is_plain = name.size() <= kLongestKey && name.find_first_of("/[") == std::string::npos;
    path_ += "/" + (is_plain ? name : "?");
    return true;
  }

  bool end_object() override { return ascend(); }

  bool start_array(size_t /*size*/) override {
    if (path_ == kData && !lists_.shape().empty()) wrong("a second list");
    in_data_ = in_data_ || path_ == kData;
    if (in_data_) {
      lists_.open();
    } else if (path_ != "/inputs" && path_ != "/outputs" && path_ != "/inputs[]/shape") {
      other("a list");
    }
    descend();
    path_ += "[]";
    return true;
  }

  bool end_array() override {
    if (in_data_) checked(lists_.close());
    ascend();
    in_data_ = in_data_ && path_ != kData;
    return true;
  }

  bool parse_error(size_t position, const std::string& /*token*/, const Json::exception& /*error*/) override {
    refuse(Code::InvalidArgument,
           "failed to parse the request's JSON at offset {}; binary tensors need the header {}",
           position + strings_.restored(), kJsonLengthHeader);
  }

 private:
  [[noreturn]] bool wrong(std::string_view what) const {
    refuse(Code::InvalidArgument, "the request cannot have {} at '{}'", what, path_.empty() ? "/" : path_);
  }

  static bool checked(const char* fault) {
    if (fault != nullptr) refuse(Code::InvalidArgument, "the data is no tensor: {}", fault);
    return true;
  }

  // A value that was not expected is a fault only where another was.
  bool other(std::string_view what) const {
    static const std::set<std::string, std::less<>> kRead = {"",
                                                             "/id",
                                                             "/parameters/binary_data_output",
                                                             "/inputs",
                                                             "/inputs[]",
                                                             "/inputs[]/name",
                                                             "/inputs[]/datatype",
                                                             "/inputs[]/shape",
                                                             "/inputs[]/shape[]",
                                                             "/inputs[]/data",
                                                             "/inputs[]/parameters/binary_data_size",
                                                             "/outputs",
                                                             "/outputs[]",
                                                             "/outputs[]/name",
                                                             "/outputs[]/parameters/binary_data"};
    return !(in_data_ || kRead.contains(path_)) || wrong(what);
  }

  bool add_number(double value) {
    require_room_as_floats(std::ssize(tensor_.numbers) + 1, limits_);
    tensor_.numbers.push_back(static_cast<float>(value));
    return checked(lists_.add_value());
  }

  bool descend() {
    lengths_.push_back(path_.size());
    return std::ssize(lengths_) <= limits_.max_json_depth || wrong("more levels than --max_json_depth");
  }

  bool ascend() {
    path_.resize(lengths_.back());
    lengths_.pop_back();
    return true;
  }

  const Limits& limits_;
  LongStrings& strings_;
  std::string path_;
  std::vector<size_t> lengths_;  // of the path, at each list or object that is open
  bool in_data_ = false;
  int inputs_ = 0;
  InferTensor tensor_;
  NestedLists lists_;
  std::optional<int64_t> raw_size_;
  std::vector<std::pair<std::string, std::optional<bool>>> outputs_;
  InferRequest request_;
};

}  // namespace

InferRequest parse_infer_body(std::string_view body, std::string_view json_length, const Limits& limits) {
  const int64_t length = json_length.empty() ? std::ssize(body) : parse_integer(json_length).value_or(-1);
  if (length < 0 || length > std::ssize(body))
    refuse(Code::InvalidArgument, "{} must be a number up to the body's {} bytes", kJsonLengthHeader,
           body.size());
  LongStrings strings(body.substr(0, length));
  InferReader reader(limits, strings);
  Json::sax_parse(strings.rest(), &reader);
  return reader.finish(body.substr(length));
}

}  // namespace resnet::serve
