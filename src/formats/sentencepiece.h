#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace sentencepiece {
class SentencePieceProcessor;
}

namespace resnet {

/// A vocabulary of SentencePiece's, which cuts text into numbered pieces.
class SentencePiece {
 public:
  /// Throws Error if the file is no such vocabulary, or the library is not installed.
  explicit SentencePiece(const std::string& path);

  /// `text` is UTF-8.
  std::vector<int> encode(std::string_view text) const;

  // Each is -1 if the vocabulary has no such piece.
  int unknown_id() const;
  int end_id() const;
  int padding_id() const;

 private:
  std::string path_;
  std::shared_ptr<sentencepiece::SentencePieceProcessor> processor_;
};

}  // namespace resnet
