#include "backends/cpu/kernels/conv/onednn_conv.h"

#include <omp.h>

#include <oneapi/dnnl/dnnl.hpp>
#include <tuple>

#include "backends/cpu/kernels/formula.h"
#include "backends/cpu/kernels/row_steps.h"

namespace resnet::cpu {
namespace {

using Layout = dnnl::memory::desc;
using Format = dnnl::memory::format_tag;
using DataType = dnnl::memory::data_type;

const dnnl::engine& cpu_engine() {
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  return engine;
}

bool has_isa(dnnl::cpu_isa isa) {
  // An instruction set's number holds the bits of all those that it includes.
  const auto needed = static_cast<unsigned>(isa);
  return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & needed) == needed;
}

// oneDNN 2 makes a primitive's description from a `desc`; oneDNN 3 takes the same arguments directly.
template <class Primitive, class Arguments, class... Hint>
typename Primitive::primitive_desc describe(const Arguments& arguments, const Hint&... hint) {
#if DNNL_VERSION_MAJOR >= 3
  return std::make_from_tuple<typename Primitive::primitive_desc>(
      std::tuple_cat(std::tie(cpu_engine()), arguments, std::tie(hint...)));
#else
  return {std::make_from_tuple<typename Primitive::desc>(arguments), cpu_engine(), hint...};
#endif
}

struct Argument {
  int role;
  Layout layout;
  Buffer* buffer;
};

class OnednnConvolution {
 public:
  OnednnConvolution(Plan& plan, const Convolution& conv)
      : plan_(plan),
        conv_(conv),
        operands_(conv.dtype == DType::BF16 && has_isa(dnnl::cpu_isa::avx512_core_bf16) ? DataType::bf16
                                                                                        : DataType::f32) {
    omp_set_num_threads(plan.threads);  // primitives are made for a number of threads
  }

  void add_forward(const Source& x, Buffer* kernel, Sink& y) {
    const auto description = forward(DataType::f32);
    add_into("conv, oneDNN", dnnl::convolution_forward(description),
             {activation(DNNL_ARG_SRC, x, images(DataType::f32), description.src_desc()),
              converted({DNNL_ARG_WEIGHTS, taps(DataType::f32, Format::hwio), kernel},
                        description.weights_desc())},
             DNNL_ARG_DST, results(DataType::f32), y);
  }

  void add_input_gradient(const Source& dy, Buffer* kernel, Sink& dx) {
    const auto description = describe<dnnl::convolution_backward_data>(
        with_window(kDirect, images(DataType::f32), taps(operands_, Format::any), results(operands_)),
        forward(operands_));
    add_into("conv input gradient, oneDNN", dnnl::convolution_backward_data(description),
             {activation(DNNL_ARG_DIFF_DST, dy, results(DataType::f32), description.diff_dst_desc()),
              converted({DNNL_ARG_WEIGHTS, taps(DataType::f32, Format::hwio), kernel},
                        description.weights_desc())},
             DNNL_ARG_DIFF_SRC, images(DataType::f32), dx);
  }

  void add_kernel_gradient(const Source& dy, const Source& x, Buffer* dkernel) {
    const auto description = describe<dnnl::convolution_backward_weights>(
        with_window(kDirect, images(operands_), taps(DataType::f32, Format::any), results(operands_)),
        forward(operands_));
    const Argument result = allocated(DNNL_ARG_DIFF_WEIGHTS, description.diff_weights_desc());
    add("conv kernel gradient, oneDNN", dnnl::convolution_backward_weights(description),
        {activation(DNNL_ARG_DIFF_DST, dy, results(DataType::f32), description.diff_dst_desc()),
         activation(DNNL_ARG_SRC, x, images(DataType::f32), description.src_desc()), result},
        conv_.flops());
    add_reorder(result, {0, taps(DataType::f32, Format::hwio), dkernel});
  }

 private:
  static constexpr auto kDirect = dnnl::algorithm::convolution_direct;

  Layout images(DataType element) const {
    return {{conv_.batch, conv_.channels, conv_.window.image_height, conv_.window.image_width},
            element,
            Format::nhwc};
  }
  Layout results(DataType element) const {
    return {{conv_.batch, conv_.filters, conv_.window.output_height(), conv_.window.output_width()},
            element,
            Format::nhwc};
  }
  Layout taps(DataType element, Format format) const {
    return {{conv_.filters, conv_.channels, conv_.window.height, conv_.window.width}, element, format};
  }

  using Pair = dnnl::memory::dims;
  template <class... Leading>
  std::tuple<Leading..., Pair, Pair, Pair> with_window(Leading... leading) const {
    const WindowAttrs& w = conv_.window;
    return {leading..., Pair{w.stride, w.stride}, Pair{w.padding.top, w.padding.left},
            Pair{w.padding.bottom, w.padding.right}};
  }

  dnnl::convolution_forward::primitive_desc forward(DataType result) const {
    return describe<dnnl::convolution_forward>(with_window(dnnl::prop_kind::forward_training, kDirect,
                                                           images(operands_), taps(operands_, Format::any),
                                                           results(result)));
  }

  Argument allocated(int role, const Layout& layout) {
    return {role, layout, plan_.allocate(static_cast<int64_t>(layout.get_size()), Element::U8)};
  }

  Argument converted(const Argument& given, const Layout& wanted) {
    if (given.layout == wanted) return given;
    Argument result = allocated(given.role, wanted);
    add_reorder(given, result);
    return result;
  }

  Argument activation(int role, const Source& source, const Layout& plain, const Layout& wanted) {
    const bool is_floats = source.kind == Source::Kind::Plain && source.x->element == Element::F32;
    return converted({role, plain, is_floats ? source.x : add_stored_copy(plan_, source, Element::F32).x},
                     wanted);
  }

  void add_reorder(const Argument& from, const Argument& to) {
    const dnnl::reorder::primitive_desc description(cpu_engine(), from.layout, cpu_engine(), to.layout);
    add("reorder, oneDNN", dnnl::reorder(description),
        {{DNNL_ARG_FROM, from.layout, from.buffer}, {DNNL_ARG_TO, to.layout, to.buffer}}, 0);
  }

  void add_into(const char* name, const dnnl::primitive& primitive, std::vector<Argument> arguments, int role,
                const Layout& layout, Sink& sink) {
    arguments.push_back({role, layout, plan_.allocate(sink.out->size)});
    add(name, primitive, arguments, conv_.flops());
    add_row_copy(plan_, {.channels = sink.channels, .x = arguments.back().buffer}, sink);
  }

  // The last argument is the result. The step is one task, which oneDNN spreads over threads of its own.
  void add(const char* name, const dnnl::primitive& primitive, const std::vector<Argument>& arguments,
           double flops) {
    Step step = {.kernel = name, .writes = {arguments.back().buffer}, .flops = flops};
    std::unordered_map<int, dnnl::memory> memories;
    for (const Argument& argument : arguments) {
      memories.emplace(argument.role, dnnl::memory(argument.layout, cpu_engine(), DNNL_MEMORY_NONE));
      if (&argument != &arguments.back()) step.reads.push_back(argument.buffer);
    }
    step.run = [=, threads = plan_.threads, stream = dnnl::stream(cpu_engine())](int64_t, float*) mutable {
      omp_set_num_threads(threads);
      for (const Argument& argument : arguments)
        memories.at(argument.role).set_data_handle(argument.buffer->data);
      primitive.execute(stream, memories);
      stream.wait();
    };
    plan_.add(std::move(step));
  }

  Plan& plan_;
  const Convolution& conv_;
  DataType operands_;
};

// Takes back a half-made convolution if oneDNN has no kernel for the shape, so that ours can run.
template <class Add>
bool try_onednn(Plan& plan, const Convolution& conv, const Add& add) {
  const bool wants_amx =
      conv.dtype == DType::BF16 && !plan.tuning.multiplies_bf16 && has_isa(dnnl::cpu_isa::avx512_core_amx);
  if (!wants_amx && !plan.tuning.prefers_onednn) return false;
  OnednnConvolution convolution(plan, conv);
  const size_t steps = plan.steps.size();
  try {
    add(convolution);
    return true;
  } catch (const dnnl::error&) {
    plan.steps.resize(steps);
    return false;
  }
}

}  // namespace

bool built_with_onednn() { return true; }

bool add_onednn_convolution(Plan& plan, const Convolution& conv, const Source& x, Buffer* kernel,
                            Buffer* filter_scale, Sink& y) {
  return try_onednn(plan, conv, [&](OnednnConvolution& convolution) {
    convolution.add_forward(x, add_scaled_filters(plan, conv, kernel, filter_scale), y);
  });
}

bool add_onednn_input_gradient(Plan& plan, const Convolution& conv, const Source& dy, Buffer* kernel,
                               Sink& dx) {
  return try_onednn(plan, conv,
                    [&](OnednnConvolution& convolution) { convolution.add_input_gradient(dy, kernel, dx); });
}

bool add_onednn_kernel_gradient(Plan& plan, const Convolution& conv, const Source& dy, const Source& x,
                                Buffer* dkernel) {
  return try_onednn(plan, conv,
                    [&](OnednnConvolution& convolution) { convolution.add_kernel_gradient(dy, x, dkernel); });
}

}  // namespace resnet::cpu
