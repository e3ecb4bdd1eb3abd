#include "formats/xml.h"

#include <expat.h>
#include <fmt/core.h>

#include <exception>
#include <memory>
#include <vector>

#include "io/text.h"

namespace resnet {
namespace {

std::string without_prefix(std::string_view name) { return std::string(name.substr(name.find(':') + 1)); }

class XmlReader {
 public:
  XmlReader(std::string_view origin, FunctionRef<void(XmlPath)> visit) : origin_(origin), visit_(visit) {
    if (!parser_) throw std::bad_alloc();
    XML_SetUserData(parser_.get(), this);
    XML_SetElementHandler(parser_.get(), handler<&XmlReader::begin>, handler<&XmlReader::end>);
    XML_SetCharacterDataHandler(parser_.get(), handler<&XmlReader::add_text>);
    XML_SetEntityDeclHandler(parser_.get(), [](void* reader, auto... /*declaration*/) {
      handler<&XmlReader::refuse>(reader, "declares an entity, and those are not expanded");
    });
  }

  void read(std::string_view bytes) {
    if (XML_Parse(parser_.get(), bytes.data(), static_cast<int>(bytes.size()), /*isFinal=*/1) ==
        XML_STATUS_OK)
      return;
    if (thrown_) std::rethrow_exception(thrown_);
    refuse(fmt::format("is damaged ({})", XML_ErrorString(XML_GetErrorCode(parser_.get()))));
  }

 private:
  /// An exception must not pass through expat, which is written in C.
  template <auto kMethod, class... Arguments>
  static void handler(void* reader, Arguments... arguments) {
    auto& self = *static_cast<XmlReader*>(reader);
    try {
      if (!self.thrown_) (self.*kMethod)(arguments...);
    } catch (...) {
      self.thrown_ = std::current_exception();
      XML_StopParser(self.parser_.get(), /*resumable=*/0);
    }
  }

  void begin(const char* name, const char** attributes) {
    if (open_.size() == kDeepestNesting) refuse(fmt::format("nests more than {} levels", kDeepestNesting));
    XmlElement& element = open_.emplace_back(XmlElement{without_prefix(name)});
    for (; *attributes != nullptr; attributes += 2)
      element.attributes.emplace(without_prefix(attributes[0]), attributes[1]);
  }

  void add_text(const char* text, int size) { open_.back().text.append(text, size); }

  void end(const char* /*name*/) {
    visit_(open_);
    open_.pop_back();
  }

  void refuse(std::string_view cause) const {
    throw UnreadableText(fmt::format("{}: line {} of its XML {}; export it again, or save the labels as CSV",
                                     origin_, XML_GetCurrentLineNumber(parser_.get()), cause));
  }

  std::string_view origin_;
  FunctionRef<void(XmlPath)> visit_;
  std::unique_ptr<XML_ParserStruct, void (*)(XML_Parser)> parser_{XML_ParserCreate(nullptr), XML_ParserFree};
  std::vector<XmlElement> open_;
  std::exception_ptr thrown_;
};

}  // namespace

std::string XmlElement::attribute(std::string_view key) const {
  const auto found = attributes.find(key);
  return found == attributes.end() ? "" : found->second;
}

void read_xml(std::string_view bytes, std::string_view origin, FunctionRef<void(XmlPath path)> visit) {
  XmlReader(origin, visit).read(bytes);
}

}  // namespace resnet
