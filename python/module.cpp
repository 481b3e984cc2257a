// wgops._core: the call by name, on bytes. The Python files give it NumPy's habits.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include <wgops/generator.hpp>

#include <mutex>
#include <optional>
#include <utility>

#include "core/graph_json.hpp"
#include "ops/operator.hpp"
#include "runtime/describe.hpp"

namespace nb = nanobind;
using namespace wgops;

namespace {

template <class Byte>
using Bytes = nb::ndarray<Byte, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

/// Python ends a daemon thread that wants the GIL back during shutdown by unwinding it, which aborts in
/// nanobind's own guard. This one leaves such a thread asleep, as Python 3.14 does.
class ReleasedGil {
 public:
  ReleasedGil() = default;
  ReleasedGil(const ReleasedGil&) = delete;
  ~ReleasedGil() {
    try {
      PyEval_RestoreThread(thread_);
    } catch (...) {
      while (true) pause();
    }
  }

 private:
  PyThreadState* thread_ = PyEval_SaveThread();
};

using WithoutGil = nb::call_guard<ReleasedGil>;

/// A handle that Python owns. Letting go of it takes the device's lock, which a waiting thread may hold.
template <class Handle>
class Held {
 public:
  explicit Held(Handle handle) : handle_(std::move(handle)) {}
  Held(const Held&) = delete;
  Held(Held&& other) noexcept : handle_(std::exchange(other.handle_, std::nullopt)) {}
  ~Held() {
    if (!handle_) return;
    const ReleasedGil released;
    handle_.reset();
  }

  const Handle& operator*() const { return *handle_; }
  const Handle* operator->() const { return &*handle_; }

 private:
  std::optional<Handle> handle_;
};

using HeldDevice = Held<Device>;
using HeldTensor = Held<Tensor>;
using HeldModel = Held<Model>;

std::vector<HeldTensor> hold(const std::vector<Tensor>& tensors) {
  std::vector<HeldTensor> held;
  held.reserve(tensors.size());
  for (const Tensor& tensor : tensors) held.emplace_back(tensor);
  return held;
}

HeldDevice open_device(const std::string& adapter) { return HeldDevice(Device({.adapter = adapter})); }

HeldTensor upload(const HeldDevice& device, const Bytes<const std::uint8_t>& bytes, std::string_view dtype,
                  const Shape& shape) {
  const auto contents = std::as_bytes(std::span(bytes.data(), bytes.size()));
  return HeldTensor(device->upload(contents, {parse_dtype(dtype), shape}));
}

std::vector<HeldTensor> call(const HeldDevice& device, std::string_view op,
                             const std::vector<const HeldTensor*>& inputs, const Attributes& attributes) {
  std::vector<Tensor> tensors;
  for (const HeldTensor* input : inputs) tensors.push_back(**input);
  return hold(device->call(op, tensors, attributes));
}

void read_into(const HeldTensor& tensor, const Bytes<std::uint8_t>& bytes) {
  tensor->read(std::as_writable_bytes(std::span(bytes.data(), bytes.size())));
}

std::vector<HeldTensor> run(const HeldModel& model, const std::map<std::string, const HeldTensor*>& inputs,
                            const Attributes& host_values) {
  NamedTensors tensors;
  for (const auto& [name, input] : inputs) tensors.emplace(name, **input);
  return hold(model->run(tensors, host_values));
}

std::vector<std::string> input_names(const HeldModel& model) {
  std::vector<std::string> names;
  for (const Graph::Input& input : model->inputs()) names.push_back(input.name);
  return names;
}

/// `fill` writes each constant's bytes in place, and is told how many there are so far, and in all.
Graph read_graph(std::string_view header, const nb::callable& fill) {
  const Json graph = Json::parse(header);
  const Json constants = graph.at("constants");
  std::uint64_t done = 0;
  std::uint64_t total = 0;
  for (std::size_t i = 0; i < constants.size(); ++i) total += read_spec(constants.item(i)).bytes();
  return graph_from_json(graph, [&](const Json& /*constant*/, const TensorSpec& spec) {
    std::vector<std::byte> bytes(spec.bytes());
    if (bytes.empty()) return bytes;
    done += bytes.size();
    // Released at once, so that nothing can use it after the bytes are gone.
    const nb::object view = nb::steal(
        PyMemoryView_FromMemory(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes), PyBUF_WRITE));
    try {
      fill(view, done, std::max(done, total));
    } catch (const nb::python_error&) {
      view.attr("release")();
      throw;
    }
    view.attr("release")();
    return bytes;
  });
}

using ProgressCallback = std::function<void(std::string_view, std::uint64_t, std::uint64_t)>;

OnProgress passing_to(const ProgressCallback& callback) {
  if (!callback) return {};
  return [callback](const Progress& at) { callback(at.step, at.done, at.total); };
}

/// Leaves `graph` empty.
HeldModel load_model(const HeldDevice& device, Graph& graph, const std::vector<std::string>& outputs,
                     bool check_indices, const ProgressCallback& on_progress, std::uint64_t max_loop_trips) {
  return HeldModel(Model(*device, std::exchange(graph, {}),
                         {outputs, check_indices, passing_to(on_progress), max_loop_trips}));
}

/// Python lets two threads call it at once, which must not corrupt it.
struct LockedGenerator {
  explicit LockedGenerator(Generator own) : generator(std::move(own)) {}

  Generator generator;
  std::recursive_mutex mutex;
};

using HeldGenerator = Held<std::shared_ptr<LockedGenerator>>;

template <class Result, class... Arguments>
auto locking(Result (*method)(Generator&, Arguments...)) {
  return [method](const HeldGenerator& held, Arguments... arguments) {
    const std::scoped_lock lock((*held)->mutex);
    return method((*held)->generator, arguments...);
  };
}

void bind_generator(nb::module_& module) {
  const auto next =
      +[](Generator& own, double temperature, std::int64_t top_k, double top_p,
          std::optional<std::uint64_t> seed) { return own.next({temperature, top_k, top_p, seed}); };
  nb::class_<HeldGenerator>(module, "Generator")
      .def("append", locking(+[](Generator& own, const Ints& tokens) { own.append(tokens); }), WithoutGil())
      .def("next", locking(next), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), WithoutGil())
      .def("logits", locking(+[](Generator& own) { return own.logits(); }), WithoutGil())
      .def("truncate", locking(+[](Generator& own, std::int64_t length) { own.truncate(length); }),
           WithoutGil())
      .def_prop_ro("tokens", locking(+[](Generator& own) { return own.tokens(); }), WithoutGil())
      .def_prop_ro("capacity", [](const HeldGenerator& held) { return (*held)->generator.capacity(); });
  module.def(
      "load_generator",
      [](const HeldDevice& device, Graph& graph, std::int64_t capacity, std::int64_t chunk,
         const ProgressCallback& on_progress) {
        return HeldGenerator(std::make_shared<LockedGenerator>(
            Generator(*device, std::exchange(graph, {}), {capacity, chunk, passing_to(on_progress)})));
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), WithoutGil());
}

void bind_graphs(nb::module_& module) {
  using Names = std::vector<std::string>;
  const auto add_input = [](Graph& graph, const std::string& name, std::string_view dtype,
                            const std::optional<std::vector<Dimension>>& shape) {
    graph.inputs.push_back({name, parse_dtype(dtype), shape});
  };
  nb::class_<Graph>(module, "Graph")
      .def(nb::init<>())
      .def("copy", [](const Graph& graph) { return graph; })
      .def_prop_ro("info", [](const Graph& graph) { return runtime::info_json(Model::describe(graph)); })
      .def("add_input", add_input, nb::arg(), nb::arg(), nb::arg().none())
      .def("add_constant",
           [](Graph& graph, const std::string& name, std::string_view dtype, const Shape& shape,
              const Bytes<const std::uint8_t>& bytes) {
             const auto data = std::as_bytes(std::span(bytes.data(), bytes.size()));
             graph.constants.push_back({name, {parse_dtype(dtype), shape}, {data.begin(), data.end()}});
           })
      .def("add_node",
           [](Graph& graph, const std::string& op, const Names& inputs, const Names& outputs,
              const Attributes& attributes,
              const std::string& name) { graph.nodes.push_back({op, inputs, outputs, attributes, name}); })
      .def("add_output", [](Graph& graph, const std::string& name) { graph.outputs.push_back(name); });

  nb::class_<HeldModel>(module, "Model")
      .def_prop_ro("info", [](const HeldModel& model) { return runtime::info_json(model->info()); })
      .def_prop_ro("inputs", input_names)
      .def_prop_ro("host_inputs", [](const HeldModel& model) { return model->host_inputs(); })
      .def_prop_ro("outputs", [](const HeldModel& model) { return model->outputs(); })
      .def("run", run, WithoutGil());
  module.def("read_graph", read_graph);
  module.def("load_model", load_model, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
             nb::arg(), WithoutGil());
}

/// NumPy refuses bfloat16 by DLPack, so it gets the same memory as uint16.
std::optional<nb::ndarray<nb::numpy, const std::uint16_t>> bfloat16_bits(nb::handle source) {
  constexpr nb::dlpack::dtype kBFloat16{static_cast<std::uint8_t>(nb::dlpack::dtype_code::Bfloat), 16, 1};
  nb::ndarray<nb::ro, nb::device::cpu> array;
  if (!nb::try_cast(source, array, false) || array.dtype() != kBFloat16) return {};
  const std::vector<std::size_t> shape(array.shape_ptr(), array.shape_ptr() + array.ndim());
  return nb::ndarray<nb::numpy, const std::uint16_t>(array.data(), array.ndim(), shape.data(),
                                                     nb::cast(array), array.stride_ptr());
}

}  // namespace

NB_MODULE(_core, module) {
  // Tensors that a program keeps to its end are no leak.
  nb::set_leak_warnings(false);

  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      PyErr_SetString(PyExc_ValueError, error.what());
    }
  });
  // Registered later, and so tried first.
  nb::exception<DeviceError>(module, "DeviceError", PyExc_RuntimeError).attr("__module__") = "wgops";

  nb::class_<HeldTensor>(module, "Tensor")
      .def_prop_ro("shape", [](const HeldTensor& tensor) { return tensor->shape(); })
      .def_prop_ro("dtype", [](const HeldTensor& tensor) { return dtype_name(tensor->dtype()); })
      .def("read_into", read_into, WithoutGil());

  nb::class_<HeldDevice>(module, "Device")
      .def_prop_ro("name", [](const HeldDevice& device) { return device->info().name; })
      .def("upload", upload, WithoutGil())
      .def("call", call, WithoutGil())
      .def("wait", [](const HeldDevice& device) { device->wait(); }, WithoutGil());

  bind_graphs(module);
  bind_generator(module);
  module.def("has_several_outputs", [](std::string_view op) {
    const auto& outputs = ops::get_operator(op).outputs;
    return outputs[0].repeats || ops::count_required(outputs) > 1;
  });
  module.def("open_device", open_device, WithoutGil());
  module.def("bfloat16_bits", bfloat16_bits);
}
