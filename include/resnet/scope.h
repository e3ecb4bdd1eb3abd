#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "resnet/tensor.h"

namespace resnet {

class Graph;
struct Trace;

/// A tensor that a graph will compute. A cheap handle, valid while the model function runs.
class Value {
 public:
  Value() = default;
  Value(Graph* graph, int id) : graph_(graph), id_(id) {}

  /// False for a default-constructed handle.
  explicit operator bool() const { return graph_ != nullptr; }
  /// May hold `kBatch`.
  Shape shape() const;
  DType dtype() const;

  /// For the library's own use.
  Graph& graph() const;
  int id() const { return id_; }

 private:
  Graph* graph_ = nullptr;
  int id_ = -1;
};

/// How a variable starts. Random values depend on the run's seed and the variable's name alone.
struct Initializer {
  enum class Kind {
    Constant,         ///< `scale` everywhere
    Normal,           ///< deviation `scale`
    TruncatedNormal,  ///< cut at two deviations, then widened so that the deviation is `scale`
    Uniform,          ///< between -`scale` and `scale`
  };
  Kind kind = Kind::Constant;
  double scale = 0;
};

/// What a variable is for. Weight decay and optimisers choose by it.
enum class Role {
  Kernel,     ///< of a convolution or a dense layer
  Bias,       ///< of a convolution or a dense layer
  NormScale,  ///< a norm's gamma, or a layer scale
  NormShift,  ///< a norm's beta
  Statistic,  ///< part of the model but not trained, such as a moving mean
  State,      ///< needed only to go on training, such as an optimiser slot
  Embedding,  ///< a learnt token, or a position's
};

/// A place in a model, such as "stage2/block1", under which variables are named.
/// A cheap handle, valid while the model function runs. Not for use from several threads.
class Scope {
 public:
  /// For the library's own use: model functions are handed their root scope.
  explicit Scope(Trace& trace) : trace_(&trace) {}

  Scope operator/(std::string_view name) const;
  const std::string& path() const { return path_; }

  /// This scope, with it and all below it held still: moving statistics are used, and nothing is trained.
  Scope freeze() const;
  bool frozen() const;
  /// True while a training step is being built and this scope is not frozen.
  bool training() const;
  /// `training()`, unless the run holds the moving statistics (--batch_norm_statistics held).
  bool uses_batch_statistics() const;

  /// The float32 variable `path()/name`. Asking again gives the same one; another shape is an Error.
  Value variable(std::string_view name, const Shape& shape, Initializer initializer, Role role) const;

  /// After each step, `variable` becomes decay * variable + (1 - decay) * the mean of `observed` over the
  /// step's micro-batches. Does nothing unless `training()`.
  void track_average(Value variable, Value observed, double decay) const;

  /// Float32 values in [0, 1) of shape [kBatch, ...]. They depend only on the seed, the step, this scope's
  /// path and the example's place in the global batch, and are the same on every device.
  Value random_uniform(const Shape& shape) const;

  Value constant(const Tensor& tensor) const;

 private:
  Trace* trace_;
  std::string path_;
  bool frozen_ = false;
};

}  // namespace resnet
