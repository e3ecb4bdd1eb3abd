#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cluster/group.h"
#include "graph/graph.h"

namespace resnet {

/// Waits for a run to end and returns its outputs, or throws its Error. May be called once, or never.
using PendingOutputs = std::function<TensorMap()>;

/// What one kernel of a program took.
struct KernelProfile {
  std::string kernel;  ///< such as "conv 3x3 winograd"
  std::string scope;
  double seconds = 0;
  double flops = 0;  ///< of the plain algorithm, so that a cleverer one can pass the machine's peak
  double bytes = 0;  ///< of the operands and results
  /// It runs in one parallel loop with the kernel before it.
  bool joins_previous = false;
  struct Task {
    int64_t place = 0;  ///< in the loop
    double seconds = 0;
  };
  std::vector<Task> tasks;
};

/// What a device sustains on all its threads, measured on the spot.
struct DevicePeaks {
  double flops_per_second = 0;
  double bytes_per_second = 0;
};

/// A graph compiled for one batch size. It must not outlive its back end.
class Program {
 public:
  virtual ~Program() = default;

  /// Starts a run, which sees the updates of all earlier runs on the same back end. It may return before
  /// the run ends, so the caller must leave the elements of `inputs` unchanged from here on.
  /// Inputs that the graph does not need are ignored; a missing or mistyped one is an Error.
  /// With several replicas, an input whose first axis is `kBatch` holds all their examples in order, and so
  /// does such an output; any other input goes to every replica, and any other output is the first one's.
  virtual PendingOutputs start(const TensorMap& inputs) = 0;

  TensorMap run(const TensorMap& inputs) { return start(inputs)(); }

  /// Runs once and times each kernel. Empty where the back end cannot see its kernels.
  virtual std::vector<KernelProfile> profile(const TensorMap& /*inputs*/) { return {}; }
};

/// A device, the variables that live on it, and the programs that share them. One thread at a time.
class Backend {
 public:
  virtual ~Backend() = default;

  /// For people, such as "cpu (AVX2, 2 threads)".
  virtual std::string description() const = 0;
  /// This process's devices.
  virtual int replicas() const { return 1; }
  /// The processes whose devices run each program together. `all_reduce` sums over all their replicas.
  virtual Group& group() const { return solo(); }
  int all_replicas() const { return replicas() * group().size(); }
  /// True for a GPU or a TPU.
  virtual bool is_accelerator() const { return false; }
  /// True if arithmetic in this half-precision type is faster here than in float32.
  virtual bool accelerates(DType /*dtype*/) const { return false; }
  virtual std::optional<DevicePeaks> measure_peaks() { return std::nullopt; }

  /// Creates or overwrites a variable on every replica, from a copy of `value`.
  /// Once set, a variable keeps its type: another one is an Error.
  virtual void set_variable(const std::string& name, const Tensor& value) = 0;
  /// A copy of the variable after all runs started so far. Throws Error on an unknown name.
  virtual Tensor get_variable(const std::string& name) = 0;

  /// Compiles with `kBatch` bound to `batch` examples on each replica. Variables must have been set by the
  /// first run. Throws Error, before allocating, if the program cannot fit in memory.
  virtual std::unique_ptr<Program> compile(const Graph& graph, int64_t batch) = 0;

  /// Promises that from now on nothing is compiled, and no variable set or got. A back end that packs the
  /// weights for its programs can then free the variables.
  virtual void seal() {}
};

/// `inputs[name]`, checked against `type`. Throws an Error that shows both types.
const Tensor& checked_input(const TensorMap& inputs, const std::string& name, const Type& type);

}  // namespace resnet
