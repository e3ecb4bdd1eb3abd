#include "serve/uploads.h"

#include "support/errors.h"

namespace resnet::serve {
namespace {

using testing::ElementsAre;

constexpr const char* kType = "multipart/form-data; boundary=edge";

std::string part(const std::string& disposition, const std::string& content) {
  return "--edge\r\nContent-Disposition: form-data; " + disposition + "\r\n\r\n" + content + "\r\n";
}

TEST(Form, KeepsFilesByteForByteAndPassesOverOtherFields) {
  const std::string body = "a preamble\r\n" + part(R"(name="note")", "text") +
                           part(R"(name="a"; filename="1.jpg")", "one\r\n--edg\r\n\r\n x--edge\r\n") +
                           part(R"(name="unused"; filename="")", "") + part(R"(name="top_k")", "2") +
                           part(R"(name="b")", "GIF89a") + "--edge--\r\n";
  for (const char* type : {kType, R"(Multipart/Form-Data; Boundary="edge"; charset=utf-8)"}) {
    const Form form = parse_form(type, body, 2);
    EXPECT_THAT(form.files, ElementsAre("one\r\n--edg\r\n\r\n x--edge\r\n", "GIF89a"));
    EXPECT_EQ(form.top_k, "2");
  }
}

TEST(Form, RefusesWhatIsIncompleteOrTooMuch) {
  const auto refusal = [](const char* type, const std::string& body) {
    return error_of([&] { parse_form(type, body, 1); });
  };
  const std::string file = part(R"(name="a"; filename="1.jpg")", "one");
  EXPECT_THAT(refusal("multipart/form-data", file + "--edge--"), HasSubstr("names no boundary"));
  EXPECT_THAT(refusal(kType, file), HasSubstr("cut short"));
  EXPECT_THAT(refusal(kType, file + "--edge"), HasSubstr("cut short"));
  EXPECT_THAT(refusal(kType, file + file + "--edge--"), HasSubstr("--max_instances"));
  EXPECT_THAT(refusal(kType, part(R"(name="note")", "text") + "--edge--"), HasSubstr("holds no file"));
}

TEST(DataUri, IsInBase64OrEscaped) {
  EXPECT_EQ(content_of_data_uri("data:image/png;base64,YT8+"), "a?>");
  EXPECT_EQ(content_of_data_uri("DATA:;BASE64,YQ%3D%3D"), "a");
  EXPECT_EQ(content_of_data_uri("data:,a%20b"), "a b");
  EXPECT_THAT(error_of([] { content_of_data_uri("data:;base64,?"); }), HasSubstr("not valid base64"));
}

}  // namespace
}  // namespace resnet::serve
