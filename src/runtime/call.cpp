// From a call by name to dispatches. A repeated call finds its program and its bind groups in the caches.
#include <wgops/device.hpp>

#include <algorithm>
#include <random>
#include <utility>

#include "core/fail.hpp"
#include "graph/plan.hpp"
#include "runtime/adapter.hpp"
#include "runtime/bounds.hpp"
#include "runtime/call_key.hpp"
#include "runtime/context.hpp"
#include "runtime/hooks.hpp"
#include "runtime/native.hpp"
#include "runtime/segmented.hpp"

namespace wgops::runtime {
namespace {

struct Call : Callee {
  const std::vector<Tensor>& inputs;
  const Attributes& attributes;
  const CallOptions& options;
  Shaders shaders;
};

std::string operand_name(const Call& call, bool output, std::size_t index) {
  if (call.network() != nullptr) {
    const std::vector<std::string> names =
        output ? call.network()->output_names() : call.network()->device_input_names();
    return index < names.size() ? names[index] : "an operand";
  }
  const ops::Operator& op = ops::get_operator(call.op);
  const std::vector<ops::Operand>& operands = output ? op.outputs : op.inputs;
  const bool named = index < operands.size() || (!operands.empty() && operands[0].repeats);
  return fmt::format("{}: {}", op.name(), named ? ops::operand_name(operands, index) : "an operand");
}

void check_device(const Context& context, const Call& call) {
  const auto foreign = [&](const Tensor& tensor) { return Access::state(tensor).context.get() != &context; };
  for (const bool output : {false, true}) {
    const std::vector<Tensor>& tensors = output ? call.options.outputs : call.inputs;
    const auto found = std::ranges::find_if(tensors, foreign);
    if (found != tensors.end())
      fail("{} is a tensor of another Device", operand_name(call, output, found - tensors.begin()));
  }
  if (call.options.scratch && foreign(*call.options.scratch)) {
    fail("{}: scratch is a tensor of another Device", call.op);
  }
}

Operands operands_of(const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs) {
  Operands operands{.input_count = inputs.size()};
  operands.buffers.reserve(inputs.size() + std::max<std::size_t>(outputs.size(), 1) + 1);
  for (const Tensor& tensor : inputs) operands.buffers.push_back(Access::state(tensor).buffer);
  for (const Tensor& tensor : outputs) operands.buffers.push_back(Access::state(tensor).buffer);
  return operands;
}

/// The position of the first operand in the tensor's buffer.
int buffer_number(const Operands& operands, const TensorState& tensor) {
  return static_cast<int>(std::ranges::find(operands.buffers, tensor.buffer) - operands.buffers.begin());
}

kernels::Target target_of(const Context& context, const Operands& operands, const std::vector<Tensor>& inputs,
                          const std::vector<Tensor>& outputs) {
  const auto place = [&](const Tensor& tensor) {
    const TensorState& state = Access::state(tensor);
    return kernels::Placement{buffer_number(operands, state), state.offset, state.buffer->size, state.strides,
                              state.buffer->segment_bytes};
  };
  kernels::Target target{.limits = context.gpu->limits(),
                         .segment_bytes = context.buffers.segment_bytes(),
                         .features = context.features};
  std::ranges::transform(inputs, std::back_inserter(target.inputs), place);
  std::ranges::transform(outputs, std::back_inserter(target.outputs), place);
  return target;
}

/// Everything that `plan_call` depends on, but for the device's limits and tuning.
void write_key(std::string& text, const Call& call, const Operands& operands) {
  KeyWriter key(text);
  key.add(call.op, call.network() != nullptr ? call.network()->serial : 0, call.shaders, call.attributes,
          call.options.kernel.variant, call.options.kernel.tunables);
  for (const std::vector<Tensor>* side : {&call.inputs, &call.options.outputs}) {
    key.add(side->size());
    for (const Tensor& tensor : *side) {
      const TensorState& state = Access::state(tensor);
      key.add(state.spec.dtype, state.spec.shape, buffer_number(operands, state), state.offset,
              state.buffer->size, state.buffer->segment_bytes, state.strides);
    }
  }
}

kernels::Plan plan_call(const Context& context, const Call& call, const Operands& operands) {
  Request request{.op = std::string(call.op), .attributes = call.attributes};
  std::ranges::transform(call.inputs, std::back_inserter(request.inputs), &Tensor::spec);
  std::ranges::transform(call.options.outputs, std::back_inserter(request.outputs), &Tensor::spec);
  kernels::Target target = target_of(context, operands, call.inputs, call.options.outputs);
  target.prepared = call.shaders == Shaders::specialised;
  target.kernel = call.options.kernel;
  target.tuning = &context.tuning;

  const std::optional<graph::Resolved> resolved =
      call.model ? std::optional(graph::resolve(*call.network(), request)) : std::nullopt;
  const std::vector<TensorSpec> outputs = resolved ? resolved->outputs : infer_outputs(request);
  if (graph::shares_input(call.network(), request, target)) return {.outputs = outputs, .shares_input = true};
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    with_context([&] { return operand_name(call, true, i); },
                 [&] {
                   if (call.options.outputs.empty()) {
                     target.outputs.push_back({.buffer = static_cast<int>(call.inputs.size() + i),
                                               .capacity = context.buffers.capacity_for(outputs[i].bytes()),
                                               .segment_bytes = target.segment_bytes});
                   } else if (!target.outputs[i].strides.empty()) {
                     fail("an output must be dense, but this view has strides");
                   }
                 });
  }
  return resolved ? graph::make_plan(*call.network(), request, *resolved, target)
                  : ops::make_plan(request, target);
}

void add_scratch(Context& context, Operands& operands, std::uint64_t bytes,
                 const std::optional<Tensor>& given) {
  if (bytes == 0) return;
  if (!given) {
    operands.buffers.push_back(context.buffers.allocate(bytes));
    return;
  }
  const TensorState& scratch = Access::state(*given);
  const std::uint32_t alignment = context.gpu->limits().binding_alignment;
  if (!scratch.strides.empty()) fail("scratch must be dense, but this view has strides");
  if (scratch.spec.bytes() < bytes)
    fail("scratch has {} bytes, but {} are needed", scratch.spec.bytes(), bytes);
  if (const std::uint64_t room = scratch.buffer->at(scratch.offset).size; room < bytes)
    fail("scratch has {} bytes in one buffer, but {} are needed", room, bytes);
  if (scratch.offset % alignment != 0) {
    fail("scratch is at offset {}, but must be at a multiple of {}", scratch.offset, alignment);
  }
  if (std::ranges::count(operands.buffers, scratch.buffer) > 0)
    fail("scratch shares its buffer with an operand");
  operands.buffers.push_back(scratch.buffer);
  operands.scratch_offset = scratch.offset;
}

/// The caller holds the mutex.
BoundCall bind_call(const std::shared_ptr<Context>& context, const Call& call) {
  context->gpu->health().check();
  check_device(*context, call);
  BoundCall bound{context, operands_of(call.inputs, call.options.outputs), call.options.outputs};

  write_key(context->key, call, bound.operands);
  std::shared_ptr<const Program> program = context->programs.find(context->key);
  std::optional<kernels::Plan> plan;
  if (!program) plan = plan_call(*context, call, bound.operands);

  with_context(call.op, [&] {
    if (!program) {
      // The key is copied first, since a callback may make calls of its own.
      program = context->programs.insert(std::string(context->key), std::move(*plan),
                                         call.model ? call.model->network.serial : 0,
                                         call.model ? call.model->on_progress : OnProgress());
    }
    if (bound.outputs.empty() && program->plan.shares_input) {
      TensorState reshaped = Access::state(call.inputs[0]);
      reshaped.spec = program->plan.outputs[0];
      bound.outputs.push_back(Access::tensor(std::move(reshaped)));
    } else if (bound.outputs.empty()) {
      for (const TensorSpec& spec : program->plan.outputs) {
        bound.outputs.push_back(allocate_tensor(context, spec));
        bound.operands.buffers.push_back(Access::state(bound.outputs.back()).buffer);
      }
    }
    const std::vector<std::uint64_t>& temporaries = program->plan.temporaries;
    for (std::size_t i = 0; i < temporaries.size(); ++i) {
      bound.operands.buffers.push_back(call.model ? call.model->temporary(i, temporaries[i])
                                                  : context->buffers.allocate(temporaries[i]));
    }
    if (call.model) bound.operands.weights = call.model->weights;
    for (const auto& constant : program->plan.constants)
      bound.operands.buffers.push_back(context->constants.buffer_of(*context, constant));
    add_scratch(*context, bound.operands, program->plan.scratch_bytes, call.options.scratch);
    bound.bound = context->bindings.bind(program, bound.operands);
  });
  return bound;
}

/// The caller holds the mutex.
void add_to_batch(const BoundCall& call) {
  Batch& batch = call.context->batch;
  const std::size_t count = call.bound->groups.size();
  const bool starts_early = batch.is_idle() && count >= 2 * kFirstCallCommands;
  std::size_t part = starts_early ? kFirstCallCommands : kMaxCallCommands;
  for (std::size_t next = 0; next < count; part = std::min(2 * part, kMaxCallCommands)) {
    const std::size_t end = std::min(next + part, count);
    WGPUComputePassEncoder pass = batch.pass(end - next);
    for (; next < end; ++next) call.bound->record_dispatch(pass, next);
    for (const auto& buffer : call.operands.buffers) buffer->note_use(batch);
    if (next < count) batch.submit();
  }
}

/// Readies a call for commands that the caller will submit, at a time unknown to us.
void hand_over(const BoundCall& call) {
  if (call.rerun)
    fail<Unsupported>(
        "record: the host reads values in the middle of this model's run, so only run() can run it");
  Context& context = *call.context;
  const std::scoped_lock lock(context.mutex);
  context.batch.submit();
  for (const auto& buffer : call.operands.buffers) buffer->reusable = false;
}

/// Null for a model, or for an unknown name.
const ops::Operator* lone_operator(const Callee& callee) {
  return callee.model ? nullptr : ops::find_operator(callee.op);
}

/// With the random key that a lone operator lacks. Nothing if it lacks none.
std::optional<std::vector<Tensor>> with_key(const Device& device, const ops::Operator* op,
                                            const std::vector<Tensor>& inputs, const Attributes& attributes) {
  if (op == nullptr || !op->draws || attributes.contains("seed") || inputs.size() + 1 != op->inputs.size())
    return {};
  const std::uint32_t key = std::random_device()();
  std::vector<Tensor> all = inputs;
  all.push_back(device.upload(std::span(&key, 1), {}));
  return all;
}

/// With the count that a lone operator's shapes depend on.
Task<Attributes> with_count(const Device& device, const Callee& callee, const std::vector<Tensor>& inputs,
                            Attributes attributes) {
  Attributes counting = attributes;
  counting.erase("num_outputs");
  counting["count"] = ops::kOnlyCount;
  const Tensor counted = call(device, callee, inputs, counting, {})[0];
  std::int64_t count = 0;
  co_await native::read(counted, std::as_writable_bytes(std::span(&count, 1)));
  attributes["count"] = count;
  co_return attributes;
}

bool lacks_count(const ops::Operator* op, const Attributes& attributes, const CallOptions& options) {
  return op != nullptr && op->counts && !attributes.contains("count") && options.outputs.empty();
}

}  // namespace

bool reads_back(const Callee& callee, const Attributes& attributes, const CallOptions& options) {
  return callee.is_segmented() || lacks_count(lone_operator(callee), attributes, options);
}

Task<std::vector<Tensor>> start_call(const Device& device, const Callee& callee,
                                     const std::vector<Tensor>& inputs, const Attributes& attributes,
                                     const CallOptions& options) {
  if (!reads_back(callee, attributes, options)) co_return call(device, callee, inputs, attributes, options);
  if (callee.is_segmented()) {
    check_device(*Access::context(device), {callee, inputs, attributes, options, Shaders::general});
    co_return co_await callee.model->segmented->run(*callee.model, inputs, attributes, options);
  }
  const Attributes counted = co_await with_count(device, callee, inputs, attributes);
  co_return call(device, callee, inputs, counted, options);
}

std::vector<Tensor> call(const Device& device, const Callee& callee, const std::vector<Tensor>& inputs,
                         const Attributes& attributes, const CallOptions& options) {
  const std::shared_ptr<Context>& context = Access::context(device);
  const std::scoped_lock lock(context->mutex);
  const ops::Operator* op = lone_operator(callee);
  if (callee.is_segmented() || lacks_count(op, attributes, options))
    return start_call(device, callee, inputs, attributes, options).get();
  if (const auto keyed = with_key(device, op, inputs, attributes))
    return call(device, callee, *keyed, attributes, options);
  BoundCall bound = bind_call(context, {callee, inputs, attributes, options, Shaders::general});
  add_to_batch(bound);
  return std::move(bound.outputs);
}

Prepared prepare(const Device& device, const Callee& callee, const std::vector<Tensor>& inputs,
                 const Attributes& attributes, const CallOptions& options, Shaders shaders) {
  const std::shared_ptr<Context>& context = Access::context(device);
  const std::scoped_lock lock(context->mutex);
  if (callee.is_segmented()) {
    // Only a run tells the outputs' shapes.
    CallOptions own = options;
    if (own.outputs.empty()) own.outputs = call(device, callee, inputs, attributes, options);
    return Access::prepared({.context = context, .outputs = own.outputs, .rerun = [=, model = callee.model] {
                               call(device, {.model = model}, inputs, attributes, own);
                             }});
  }
  const ops::Operator* op = lone_operator(callee);
  if (lacks_count(op, attributes, options))
    return prepare(device, callee, inputs, with_count(device, callee, inputs, attributes).get(), options,
                   shaders);
  if (const auto keyed = with_key(device, op, inputs, attributes))
    return prepare(device, callee, *keyed, attributes, options, shaders);
  return Access::prepared(bind_call(context, {callee, inputs, attributes, options, shaders}));
}

void compile_ahead(const Device& device, const std::vector<graph::Network>& networks,
                   const OnProgress& on_progress) {
  Context& context = *Access::context(device);
  const std::scoped_lock lock(context.mutex);
  kernels::Target target = target_of(context, {}, {}, {});
  target.tuning = &context.tuning;
  std::vector<kernels::Dispatch> dispatches;
  for (const graph::Network& network : networks)
    std::ranges::move(graph::make_plan(network, {}, target).dispatches, std::back_inserter(dispatches));
  context.programs.pipelines_for(dispatches, on_progress);
}

kernels::Target target_for(const Device& device, const std::vector<Tensor>& inputs,
                           const std::vector<Tensor>& outputs) {
  return target_of(*Access::context(device), operands_of(inputs, outputs), inputs, outputs);
}

Prepared prepare_plan(const Device& device, kernels::Plan plan, const std::vector<Tensor>& inputs,
                      const std::vector<Tensor>& outputs) {
  const std::shared_ptr<Context>& context = Access::context(device);
  const std::scoped_lock lock(context->mutex);
  BoundCall call{context, operands_of(inputs, outputs), outputs};
  add_scratch(*context, call.operands, plan.scratch_bytes, std::nullopt);
  const auto program = std::make_shared<const Program>(context->programs.build(std::move(plan)));
  call.bound = context->bindings.bind(program, call.operands);
  return Access::prepared(std::move(call));
}

}  // namespace wgops::runtime

namespace wgops {

std::vector<Tensor> Device::call(std::string_view op, const std::vector<Tensor>& inputs,
                                 const Attributes& attributes, const CallOptions& options) const {
  return runtime::call(*this, {op}, inputs, attributes, options);
}

Prepared Device::prepare(std::string_view op, const std::vector<Tensor>& inputs, const Attributes& attributes,
                         const CallOptions& options) const {
  return runtime::prepare(*this, {op}, inputs, attributes, options, runtime::Shaders::specialised);
}

Prepared::Prepared(std::shared_ptr<runtime::BoundCall> call) : call_(std::move(call)) {}

const std::vector<Tensor>& Prepared::outputs() const { return call_->outputs; }

void Prepared::run() const {
  const std::scoped_lock lock(call_->context->mutex);
  call_->rerun ? call_->rerun() : runtime::add_to_batch(*call_);
}

void Prepared::record(WGPUComputePassEncoder pass) const {
  if (pass == nullptr) fail("record: the compute pass is null");
  runtime::hand_over(*call_);
  call_->bound->record(pass);
}

void Prepared::record(WGPUCommandEncoder encoder) const {
  if (encoder == nullptr) fail("record: the command encoder is null");
  runtime::hand_over(*call_);
  const runtime::Owned<WGPUComputePassEncoder> pass(wgpuCommandEncoderBeginComputePass(encoder, nullptr));
  call_->bound->record(pass.get());
  wgpuComputePassEncoderEnd(pass.get());
}

}  // namespace wgops
