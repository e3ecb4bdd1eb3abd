#include "backends/cpu/program.h"

#include <algorithm>
#include <chrono>
#include <numeric>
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
// AddressSanitizer sees the arena as one allocation, so all that a stage has not declared is fenced off.
class ArenaFence {
 public:
  ArenaFence(const Storage& arena, const Stage& stage, int threads) : arena_(arena) {
    ASAN_POISON_MEMORY_REGION(arena.at(0), arena.bytes());
    for (const Step& step : stage.steps) {
      for (int thread = 0; thread < threads; ++thread)
        open(arena.at(stage.scratch_offset + thread * stage.scratch_stride), step.scratch * kFloatBytes);
      for (const Buffer* buffer : step.reads) open(buffer->data, buffer->bytes() + kBlockBytes);
      for (const Buffer* buffer : step.writes) open(buffer->data, buffer->bytes() + kBlockBytes);
    }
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

double seconds_of(FunctionRef<void()> work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

using StepVisitor = FunctionRef<void(const Step&)>;

}  // namespace

class CpuProgram : public Program {
 public:
  CpuProgram(SharedState& state, Graph graph, int64_t batch, const Tuning& tuning)
      : state_(state),
        graph_(std::move(graph)),
        plan_{.threads = state.planned_threads,
              .tuning = tuning,
              .caches_weights = graph_.updates().empty(),
              .group = &state.group},
        ports_(lower(graph_, plan_)),
        memory_(plan_memory(plan_, ports_, state.pool.size())),
        input_steps_(input_steps()),
        input_stage_(input_steps_) {
    require_memory(batch);
    constants_ = Storage(memory_.constants);
    for (const auto& [buffer, tensor] : ports_.constants) {
      buffer->data = constants_.at(buffer->offset);
      import_tensor(tensor, buffer->data);
    }
    state_.programs.push_back(this);
  }
  ~CpuProgram() override {
    state_.caches.erase(this);
    std::erase(state_.programs, this);
  }
  CpuProgram(const CpuProgram&) = delete;
  CpuProgram& operator=(const CpuProgram&) = delete;

  bool updates_variables() const { return !plan_.caches_weights; }
  /// Those that may yet run, unless a variable changes.
  std::span<const Step> steps_to_come() const {
    return std::span(plan_.steps).subspan(state_.caches.contains(this) ? memory_.cache_stages : 0);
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
  void warm_up(StepVisitor after_cache_step) {
    if (!variables_bound_) bind_variables();
    if (!plan_.caches_weights) state_.caches.clear();
    const bool fills_cache = memory_.cache_stages > 0 && !state_.caches.contains(this);
    if (state_.arena.bytes() < memory_.arena || (fills_cache && state_.caches.empty())) {
      state_.arena = {};
      state_.arena = Storage(memory_.arena);
    }
    for (Buffer& buffer : plan_.buffers) {
      if (buffer.home == Buffer::Home::Arena) buffer.data = state_.arena.at(buffer.offset);
    }
    if (fills_cache) fill_cache(after_cache_step);
  }

  PendingOutputs start(const TensorMap& inputs) override {
    prepare(inputs);
    run_stage(input_stage_);
    for (const Stage& stage : stages_of_every_run()) run_stage(stage);
    TensorMap outputs;
    for (const auto& [name, id] : graph_.outputs()) {
      outputs[name] = export_tensor(ports_.outputs[name]->data, graph_.type(id).dtype, graph_.type(id).shape);
    }
    return [outputs = std::move(outputs)] { return outputs; };
  }

  std::vector<KernelProfile> profile(const TensorMap& inputs) override {
    prepare(inputs);
    std::vector<KernelProfile> kernels;
    profile_stage(input_stage_, kernels);
    for (const Stage& stage : stages_of_every_run()) profile_stage(stage, kernels);
    return kernels;
  }

 private:
  std::span<const Stage> stages_of_every_run() const {
    return std::span(memory_.stages).subspan(memory_.cache_stages);
  }

  std::vector<Step> input_steps() {
    std::vector<Step> steps;
    for (const auto& [name, buffer] : ports_.inputs) {
      const int64_t tasks = plan_.tasks_for(buffer->bytes(), kLeastTaskElements * kFloatBytes);
      const auto copy = [this, name, buffer, tasks](int64_t task, float*) {
        import_elements(inputs_->at(name), Range{0, buffer->size}.piece(task, tasks, kBlockBytes),
                        buffer->at(0));
      };
      steps.push_back({.kernel = "input", .writes = {buffer}, .tasks = tasks, .run = copy});
    }
    return steps;
  }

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

  void prepare(const TensorMap& inputs) {
    for (const auto& [name, id] : graph_.inputs()) checked_input(inputs, name, graph_.type(id));
    warm_up([](const Step&) {});
    inputs_ = &inputs;
  }

  void fill_cache(StepVisitor after_step) {
    WeightCache::Filling filling(state_.caches, memory_.cache);
    for (const Stage& stage : std::span(memory_.stages).first(memory_.cache_stages)) {
      filling.add(stage.steps[0].writes, [&] { run_stage(stage); });
      after_step(stage.steps[0]);
    }
    std::move(filling).keep_for(this);
  }

  void run_task(const Stage& stage, int64_t place, int thread) const {
    const FlushSubnormals flush;
    const auto [step, index] = stage.tasks[place];
    step->run(index, state_.arena.at(stage.scratch_offset + thread * stage.scratch_stride));
  }

  void run_loop(const Stage& stage, ThreadPool::Task task) {
#ifdef __SANITIZE_ADDRESS__
    const ArenaFence fence(state_.arena, stage, state_.pool.size());
#endif
    state_.pool.for_each(std::ssize(stage.tasks), task);
  }

  void run_stage(const Stage& stage) {
    run_loop(stage, [&](int64_t place, int thread) { run_task(stage, place, thread); });
  }

  // The loop's time is shared out as its tasks' was.
  void profile_stage(const Stage& stage, std::vector<KernelProfile>& kernels) {
    std::vector<double> times(stage.tasks.size());
    const double seconds = seconds_of([&] {
      run_loop(stage, [&](int64_t place, int thread) {
        times[place] = seconds_of([&] { run_task(stage, place, thread); });
      });
    });
    const double all_work = std::reduce(times.begin(), times.end());
    const size_t first = kernels.size();
    for (const Step& step : stage.steps)
      kernels.push_back(
          {step.kernel, step.scope, 0, step.flops, bytes_touched(step), kernels.size() > first});
    for (int64_t place = 0; place < std::ssize(times); ++place) {
      KernelProfile& kernel = kernels[first + (stage.tasks[place].step - stage.steps.data())];
      kernel.tasks.push_back({place, times[place]});
      kernel.seconds += all_work > 0 ? seconds * times[place] / all_work : 0;
    }
  }

  SharedState& state_;
  Graph graph_;
  Plan plan_;
  Ports ports_;
  MemoryPlan memory_;
  std::vector<Step> input_steps_;
  Stage input_stage_;
  const TensorMap* inputs_ = nullptr;  // during a run
  Storage constants_;
  bool variables_bound_ = false;
};

const SharedState::StoredVariable& SharedState::variable(const std::string& name) const {
  const auto found = variables.find(name);
  if (found == variables.end()) fail("variable '{}' has not been set", name);
  return found->second;
}

std::unique_ptr<Program> make_program(SharedState& state, Graph graph, int64_t batch, const Tuning& tuning) {
  return std::make_unique<CpuProgram>(state, std::move(graph), batch, tuning);
}

void free_packed_variables(SharedState& state) {
  if (std::ranges::any_of(state.programs, &CpuProgram::updates_variables)) return;
  std::map<std::string, int64_t> readers;
  const auto count_reads = [&](const Step& step, int64_t change) {
    for (const Buffer* buffer : step.reads) {
      if (buffer->home == Buffer::Home::Variable) readers[buffer->variable] += change;
    }
  };
  for (CpuProgram* program : state.programs) {
    program->bind_variables();
    for (const Step& step : program->steps_to_come()) count_reads(step, 1);
  }
  const auto free_unread = [&] {
    std::erase_if(state.variables, [&](const auto& entry) { return readers[entry.first] == 0; });
  };
  free_unread();
  for (CpuProgram* program : state.programs) {
    program->warm_up([&](const Step& step) {
      count_reads(step, -1);
      free_unread();
    });
  }
}

}  // namespace resnet::cpu
