#pragma once

#include "models/vit/shape.h"
#include "resnet/model.h"

/// Vision transformers. Checkpoints store these names, so they never change:
///   stem/{patches, patch_norm, class_token, distillation_token, registers, positions, norm}
///   block1..n/{norm1, qkv, attention_norm, projection, norm2, mlp1, mlp_norm, mlp2}
///   head/{norm, query, q, kv, projection, norm2, mlp1, mlp2}
///   classifier, and classifier/distilled
namespace resnet {

/// Throws a UsageError, which names the nearest sizes that fit, unless whole patches cover `side` pixels.
void require_whole_patches(int64_t side, int patch);

/// `images` are normalised floats, [batch, H, W, C], of any size that fits the patches.
ModelOutputs build_vit(const Scope& root, Value images, const VitShape& shape, double stochastic_depth);

/// SigLIP's network for text: the same blocks, read at the last token. From the embeddings of padded texts,
/// [batch, 1, tokens, width], to [batch, features].
Value build_text_tower(const Scope& root, Value tokens, const VitShape& shape, int features);

}  // namespace resnet
