#pragma once

#include <set>
#include <string>

#include "graph/graph.h"
#include "nn/optimizer.h"

/// A moving average of each variable that training changes. Where there is one, it is the model: what is
/// scored, and what a checkpoint holds under the variable's own name.
namespace resnet {

inline constexpr const char* kAverageRateInput = "average_rate";  ///< F32 scalar

/// The share of the new value in the average after `step`, which counts from 0. As in TensorFlow, the decay
/// is at most (1 + step) / (10 + step), so that the starting weights soon fade.
double average_rate(double decay, int64_t step);

/// The updates of the averages, for those of the model's variables among `updates`.
std::vector<Update> average_updates(Graph& graph, const std::vector<Update>& updates);

/// Where a checkpoint holds the value that training goes on from, if the variable is averaged.
std::string live_name(const std::string& variable);

/// The averages among a step's variables.
class Averages {
 public:
  explicit Averages(const std::vector<Variable>& variables = {});

  /// The names of the variables that have one.
  const std::set<std::string>& averaged() const { return averaged_; }
  /// What the device calls the model's value of a variable: its average, or else itself.
  std::string model_name(const std::string& variable) const;
  /// What a checkpoint calls one of the step's variables.
  std::string stored_name(const std::string& on_device) const;
  /// `inference`, reading the averages.
  Graph model_graph(const Graph& inference) const;

 private:
  std::set<std::string> averaged_;
};

}  // namespace resnet
