#pragma once

#include <vector>

#include "graph/graph.h"

namespace resnet {

/// With w a variable, g its gradient, and d its weight decay:
enum class Optimizer {
  Momentum,  ///< v = momentum v + (g + d w); w -= rate v
  Nesterov,  ///< the same v; w -= rate (g + d w + momentum v)
  Adam,      ///< on g + d w, with TensorFlow's constants and place of epsilon
  AdamW,     ///< Adam on g; w -= rate d w besides
  /// With G = g + d w as the originals' loss gives it, kernels take v = momentum v + rate r (G + d w), where
  /// r = 0.001 |w| / (|G| + d |w|); the others take v = momentum v + rate G; and w -= v.
  Lars,
  /// Muon (Jordan et al. 2024) for the `muon_kernels`, and Nesterov for the rest. With v = momentum
  /// v + g, and u the matrix g + momentum v made nearly orthogonal: w -= rate (muon_scale u + d w / (1 -
  /// momentum)).
  Muon,
  /// LAMB (You et al. 2020), as in timm. With u Adam's step plus d w: w -= rate u, times |w| / |u| where d >
  /// 0.
  Lamb,
  /// airbench's, whose constants suit the speedrun network. Each of the `muon_kernels` is scaled to the norm
  /// of an orthogonal matrix, and then w -= rate u, with Muon's u at a momentum of 0.6. The rest take
  /// Nesterov on s g + d w, where s is far larger for biases than for others. Both s and d grow with the
  /// batch.
  NormalizedMuon,
};

inline constexpr double kNormalizedMuonRate = 0.24;
inline constexpr double kNormalizedMuonDecay = 0.0167;

/// Which variables weight decay applies to.
enum class DecayScope { Kernels, KernelsAndBiases, All };

struct OptimizerOptions {
  Optimizer kind = Optimizer::Momentum;
  double momentum = 0.9;  ///< Adam's beta 1 too
  double weight_decay = 0;
  DecayScope decay_scope = DecayScope::Kernels;
  double muon_scale = 0.25;
  int64_t batch_size = 1;

  double decay_of(Role role) const;
};

struct Gradient {
  Value variable;
  Value gradient;  ///< of the data's loss alone
  bool suits_muon = false;
  double rate_scale = 1;  ///< multiplies this variable's change
};

struct Update {
  Value variable;
  Value next;
};

/// What Muon adds to each step, whatever the batch size.
double muon_multiplications(const Graph& model);

/// One step of the optimiser: the next values of the variables and of their slots, which it adds to the graph
/// under "optimizer/". `rate` is a scalar.
std::vector<Update> optimize(const std::vector<Gradient>& gradients, Value rate,
                             const OptimizerOptions& options);

}  // namespace resnet
