#include "backends/cpu/program.h"

#include <algorithm>
#include <chrono>
#include <set>

#include "backends/cpu/memory_plan.h"
#include "backends/cpu/simd/target.h"
#include "core/error.h"
#include "core/machine.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace resnet::cpu {
namespace {

#ifdef __SANITIZE_ADDRESS__
// AddressSanitizer sees the arena as one allocation, so all that a step has not declared is fenced off.
class ArenaFence {
 public:
  ArenaFence(const Storage& arena, const Step& step, int threads, int64_t scratch) : arena_(arena) {
    ASAN_POISON_MEMORY_REGION(arena.at(0), arena.bytes());
    for (int thread = 0; thread < threads; ++thread)
      open(arena.at(thread * scratch), step.scratch * kFloatBytes);
    for (const Buffer* buffer : step.reads) open(buffer->data, buffer->bytes() + kBlockBytes);
    for (const Buffer* buffer : step.writes) open(buffer->data, buffer->bytes() + kBlockBytes);
  }
  ~ArenaFence() { open(arena_.at(0), arena_.bytes()); }

 private:
  static void open(const void* from, int64_t bytes) { ASAN_UNPOISON_MEMORY_REGION(from, bytes); }
  const Storage& arena_;
};
#endif

double bytes_touched(const Step& step) {
  std::set<const Buffer*> buffers(step.reads.begin(), step.reads.end());
  buffers.insert(step.writes.begin(), step.writes.end());
  int64_t bytes = 0;
  for (const Buffer* buffer : buffers) bytes += buffer->bytes();
  return static_cast<double>(bytes);
}

class CpuProgram : public Program {
 public:
  CpuProgram(SharedState& state, Graph graph, int64_t batch, const Tuning& tuning)
      : state_(state),
        graph_(std::move(graph)),
        plan_{.threads = state.pool.size(),
              .tuning = tuning,
              .caches_weights = graph_.updates().empty(),
              .group = &state.group},
        ports_(lower(graph_, plan_)),
        memory_(plan_memory(plan_, ports_)) {
    require_memory(batch);
    constants_ = Storage(memory_.constants);
    for (const auto& [buffer, tensor] : ports_.constants) {
      buffer->data = constants_.at(buffer->offset);
      import_tensor(tensor, buffer->data);
    }
  }
  ~CpuProgram() override { state_.caches.erase(this); }
  CpuProgram(const CpuProgram&) = delete;
  CpuProgram& operator=(const CpuProgram&) = delete;

  PendingOutputs start(const TensorMap& inputs) override {
    prepare(inputs);
    for (size_t index = memory_.cache_steps; index < plan_.steps.size(); ++index)
      run_step(plan_.steps[index]);
    TensorMap outputs;
    for (const auto& [name, id] : graph_.outputs()) {
      outputs[name] = export_tensor(ports_.outputs[name]->data, graph_.type(id).dtype, graph_.type(id).shape);
    }
    return [outputs = std::move(outputs)] { return outputs; };
  }

  std::vector<KernelProfile> profile(const TensorMap& inputs) override {
    prepare(inputs);
    std::vector<KernelProfile> kernels;
    for (size_t index = memory_.cache_steps; index < plan_.steps.size(); ++index) {
      const Step& step = plan_.steps[index];
      const auto start = std::chrono::steady_clock::now();
      run_step(step);
      const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
      kernels.push_back({step.kernel, step.scope, time.count(), step.flops, bytes_touched(step)});
    }
    return kernels;
  }

 private:
  void require_memory(int64_t batch) const {
    int64_t needed = memory_.arena + memory_.cache + memory_.constants;
    for (const Variable& variable : graph_.variables()) {
      if (!state_.variables.contains(variable.name))
        needed += element_count(variable.type.shape) * kFloatBytes;
    }
    const int64_t available = available_memory() + state_.arena.bytes();
    if (needed > available) {
      fail(
          "{} examples at a time need {} of memory, and {} is available; use a smaller --micro_batch_size or "
          "--batch_size, smaller images or a smaller model",
          batch, format_bytes(needed), format_bytes(available));
    }
  }

  void bind_variables() {
    for (const Variable& variable : graph_.variables()) {
      const Type& stored = state_.variable(variable.name).type;
      if (stored != variable.type) {
        fail("variable '{}' is {}, but the program needs {}", variable.name, to_string(stored),
             to_string(variable.type));
      }
    }
    for (Buffer& buffer : plan_.buffers) {
      if (buffer.home == Buffer::Home::Variable) buffer.data = state_.variable(buffer.variable).storage.at(0);
    }
    variables_bound_ = true;
  }

  // Caches and the arena are given back before the other grows, so that evaluating between training steps
  // adds nothing to the peak.
  void prepare(const TensorMap& inputs) {
    for (const auto& [name, id] : graph_.inputs()) checked_input(inputs, name, graph_.type(id));
    if (!variables_bound_) bind_variables();
    if (!plan_.caches_weights) state_.caches.clear();
    const bool fills_cache = memory_.cache_steps > 0 && !state_.caches.contains(this);
    if (state_.arena.bytes() < memory_.arena || (fills_cache && state_.caches.empty())) {
      state_.arena = {};
      state_.arena = Storage(memory_.arena);
    }
    const Storage cache = fills_cache ? Storage(memory_.cache) : Storage();
    for (Buffer& buffer : plan_.buffers) {
      if (buffer.home == Buffer::Home::Arena) buffer.data = state_.arena.at(buffer.offset);
      if (buffer.home == Buffer::Home::Cache && fills_cache) buffer.data = cache.at(buffer.offset);
    }
    if (fills_cache) {
      for (size_t index = 0; index < memory_.cache_steps; ++index) run_step(plan_.steps[index]);
      state_.caches[this] = cache;
    }
    for (const auto& [name, buffer] : ports_.inputs) {
      if (buffer->element == Element::U8) {
        std::ranges::copy(inputs.at(name).bytes(), buffer->data_as<std::byte>());
      } else {
        import_tensor(inputs.at(name), buffer->data);
      }
    }
  }

  void run_step(const Step& step) {
#ifdef __SANITIZE_ADDRESS__
    const ArenaFence fence(state_.arena, step, plan_.threads, memory_.scratch);
#endif
    state_.pool.for_each(step.tasks, [&](int64_t task, int thread) {
      const FlushSubnormals flush;
      step.run(task, state_.arena.at(thread * memory_.scratch));
    });
  }

  SharedState& state_;
  Graph graph_;
  Plan plan_;
  Ports ports_;
  MemoryPlan memory_;
  Storage constants_;
  bool variables_bound_ = false;
};

}  // namespace

const SharedState::StoredVariable& SharedState::variable(const std::string& name) const {
  const auto found = variables.find(name);
  if (found == variables.end()) fail("variable '{}' has not been set", name);
  return found->second;
}

std::unique_ptr<Program> make_program(SharedState& state, Graph graph, int64_t batch, const Tuning& tuning) {
  return std::make_unique<CpuProgram>(state, std::move(graph), batch, tuning);
}

}  // namespace resnet::cpu
