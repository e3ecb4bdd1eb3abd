#pragma once

#include <functional>

#include "graph/graph.h"
#include "models/import/pretrained.h"
#include "models/text/tokenizer.h"

namespace resnet {

inline constexpr const char* kTokensInput = "tokens";  ///< F32 [batch, 1, tokens, width]
inline constexpr const char* kTextOutput = "text";     ///< F32 [batch, features]

/// SigLIP's network for text.
struct TextTower {
  Graph graph;
  TensorMap variables;
  /// The graph's input for one text. It reads, or downloads, only the rows of those tokens.
  std::function<Tensor(const Tokens& text)> embed;
  double logit_scale = 0;  ///< what a cosine is multiplied by
  double logit_bias = 0;
};

/// `files` must be of a model with a `text_tower`, and outlive the result. Throws an Error that names what is
/// missing or not implemented.
TextTower load_text_tower(const PublishedFiles& files);

}  // namespace resnet
