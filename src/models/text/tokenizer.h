#pragma once

#include <string>
#include <vector>

#include "formats/sentencepiece.h"
#include "models/import/pretrained.h"

namespace resnet {

using Tokens = std::vector<int>;

/// Prepares texts as SigLIP and SigLIP 2 were trained on them.
class Tokenizer {
 public:
  /// Fetches the vocabulary. Throws Error if the model has none.
  explicit Tokenizer(const PublishedFiles& files);

  /// In lower case, ended, and padded to the one length that the network takes. Throws a UsageError that
  /// begins with `what` if the text is too long, has no words, or has some that the vocabulary lacks.
  Tokens encode(const std::string& text, const std::string& what) const;

 private:
  struct Vocabulary {
    std::string path;
    bool is_gemmas = false;  ///< SigLIP 2's
  };
  static Vocabulary find_vocabulary(const PublishedFiles& files);

  Vocabulary vocabulary_;
  SentencePiece pieces_;
  int length_;
};

}  // namespace resnet
