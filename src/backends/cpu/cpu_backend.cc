#include "backends/cpu/cpu_backend.h"

#include "backends/cpu/lower.h"
#include "backends/cpu/peaks.h"
#include "backends/cpu/placement.h"
#include "backends/cpu/program.h"
#include "backends/cpu/recompute.h"
#include "backends/cpu/simd/products/micro_kernels.h"
#include "backends/cpu/simd/target.h"
#include "core/environment.h"
#include "core/error.h"
#include "graph/passes.h"

namespace resnet {
namespace {

bool bf16_requested() {
  const std::string choice = environment("RESNET_CPU_BF16");
  if (choice.empty()) return cpu::bf16_products_are_faster();
  if (choice != "on" && choice != "off")
    fail_usage("RESNET_CPU_BF16 is '{}'; set it to on or off, or unset it", choice);
  return choice == "on";
}

class CpuBackend : public Backend {
 public:
  explicit CpuBackend(const CpuOptions& options)
      : state_(options.threads, options.planned_threads, *options.group) {
    cpu::keep_in_place(state_.pool);
    if (const std::string name = environment("RESNET_CPU_ISA"); !name.empty()) cpu::use_instruction_set(name);
    tuning_ = {.caches = options.caches,
               .multiplies_bf16 = options.multiplies_bf16.value_or(bf16_requested())};
  }

  std::string description() const override {
    const int threads = state_.pool.size();
    return fmt::format("cpu ({}, {} thread{})", cpu::instruction_set_in_use(), threads,
                       threads == 1 ? "" : "s");
  }

  Group& group() const override { return state_.group; }
  bool accelerates(DType dtype) const override { return dtype == DType::BF16 && tuning_.multiplies_bf16; }
  std::optional<DevicePeaks> measure_peaks() override { return cpu::measure_peaks(state_.pool); }

  void set_variable(const std::string& name, const Tensor& value) override {
    require_unsealed();
    const Type type = {value.dtype(), value.shape()};
    if (!state_.variables.contains(name))
      state_.variables[name] = {type, cpu::Storage(cpu::Buffer{.size = value.size()}.footprint())};
    const auto& stored = state_.variable(name);
    if (stored.type != type)
      fail("variable '{}' is {} and cannot become {}", name, to_string(stored.type), to_string(type));
    cpu::import_tensor(value, stored.storage.at(0));
    state_.caches.clear();
  }

  Tensor get_variable(const std::string& name) override {
    const auto& [type, storage] = state_.variable(name);
    return cpu::export_tensor(storage.at(0), type.dtype, type.shape);
  }

  std::unique_ptr<Program> compile(const Graph& graph, int64_t batch) override {
    require_unsealed();
    const Graph runnable = bind_batch(decompose(graph, cpu::kCompositeKernels), batch);
    return cpu::make_program(state_, cpu::recompute_block_outputs(runnable), batch, tuning_);
  }

  void seal() override {
    is_sealed_ = true;
    cpu::free_packed_variables(state_);
  }

 private:
  void require_unsealed() const {
    if (is_sealed_)
      fail("this device has freed the model's variables, and runs only the programs that it has");
  }

  bool is_sealed_ = false;
  cpu::SharedState state_;
  cpu::Tuning tuning_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(const CpuOptions& options) {
  return std::make_unique<CpuBackend>(options);
}

}  // namespace resnet
