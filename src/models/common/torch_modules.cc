#include "models/common/torch_modules.h"

#include "models/import/foreign_model.h"

namespace resnet {

const Shape* TorchModules::shape_of(const std::string& theirs) const {
  auto found = weights_.shapes.find(theirs);
  if (found == weights_.shapes.end()) found = weights_.shapes.find(theirs + ".weight");
  return found == weights_.shapes.end() ? nullptr : &found->second;
}

bool TorchModules::exists(const std::string& theirs) const { return shape_of(theirs) != nullptr; }

std::string TorchModules::find(const std::string& prefix,
                               std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) {
    if (std::string whole = prefix + std::string(name); exists(whole)) return whole;
  }
  return prefix + std::string(*names.begin());
}

void TorchModules::fill(const std::string& ours, std::vector<std::string> theirs) {
  sources_[ours] = std::move(theirs);
}

int TorchModules::size(const std::string& ours, size_t axis) const {
  const auto source = sources_.find(ours);
  const Shape* shape = source == sources_.end() ? nullptr : shape_of(source->second.front());
  return shape != nullptr && axis < shape->size() ? clamped_size((*shape)[axis]) : 0;
}

std::function<std::vector<std::string>(const Variable&)> TorchModules::names_for() const {
  return [sources = sources_](const Variable& variable) {
    if (const auto tensors = sources.find(variable.name); tensors != sources.end()) return tensors->second;
    const bool is_bias = variable.role == Role::Bias || variable.role == Role::NormShift;
    std::vector<std::string> names = sources.at(variable.name.substr(0, variable.name.rfind('/')));
    for (std::string& name : names) name += is_bias ? ".bias" : ".weight";
    return names;
  };
}

}  // namespace resnet
