#include "models/text/tokenizer.h"

#include <algorithm>
#include <string_view>

#include "core/error.h"
#include "io/text.h"
#include "models/vit/torch_config.h"

namespace resnet {
namespace {

constexpr const char* kGemmaVocabulary = "tokenizer.model";
constexpr const char* kSiglipVocabulary = "spiece.model";

/// The first SigLIP never saw any. SentencePiece closes up the spaces that are left.
std::string without_punctuation(std::string text) {
  constexpr std::string_view kPunctuation = R"(!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~)";
  std::erase_if(text, [&](char c) { return kPunctuation.find(c) != std::string_view::npos; });
  return text;
}

}  // namespace

Tokenizer::Vocabulary Tokenizer::find_vocabulary(const PublishedFiles& files) {
  if (const auto path = files.companion(kGemmaVocabulary)) return {*path, /*is_gemmas=*/true};
  if (const auto path = files.companion(kSiglipVocabulary)) return {*path, /*is_gemmas=*/false};
  fail("{}: has no {} or {}, which turns names into tokens; copy it from the model that this was made from",
       files.config.source, kGemmaVocabulary, kSiglipVocabulary);
}

Tokenizer::Tokenizer(const PublishedFiles& files)
    : vocabulary_(find_vocabulary(files)),
      pieces_(vocabulary_.path),
      length_(declared_text_length(files.config)) {}

Tokens Tokenizer::encode(const std::string& text, const std::string& what) const {
  const std::string lower = lower_case(text);
  Tokens tokens = pieces_.encode(vocabulary_.is_gemmas ? lower : without_punctuation(lower));
  if (tokens.empty()) fail_usage("{} has no words; describe it, as in 'NAME: DESCRIPTION'", what);
  if (std::ranges::count(tokens, pieces_.unknown_id()) > 0) {
    fail_usage(
        "{} has characters that this network's vocabulary lacks; describe it in English, as in "
        "'NAME: DESCRIPTION', or use SigLIP 2, which reads any script",
        what);
  }
  if (std::ssize(tokens) >= length_) {
    fail_usage("{} takes {} tokens, and the network reads at most {}; say it in fewer words", what,
               tokens.size(), length_ - 1);
  }
  tokens.push_back(pieces_.end_id());
  tokens.resize(length_, vocabulary_.is_gemmas ? pieces_.padding_id() : pieces_.end_id());
  return tokens;
}

}  // namespace resnet
