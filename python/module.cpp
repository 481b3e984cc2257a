// wgops._core: the call by name, on bytes. The Python files give it NumPy's habits.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include <wgops/generator.hpp>

#include <mutex>
#include <optional>
#include <utility>

#include "onnx_reader/onnx_file.hpp"
#include "ops/operator.hpp"
#include "runtime/call.hpp"
#include "runtime/context.hpp"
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

using TensorList = std::vector<const HeldTensor*>;
using TensorMap = std::map<std::string, const HeldTensor*>;

std::vector<Tensor> tensors_of(const TensorList& list) {
  std::vector<Tensor> tensors;
  tensors.reserve(list.size());
  for (const HeldTensor* tensor : list) tensors.push_back(**tensor);
  return tensors;
}

NamedTensors tensors_of(const TensorMap& map) {
  NamedTensors tensors;
  for (const auto& [name, tensor] : map) tensors.emplace(name, **tensor);
  return tensors;
}

std::vector<HeldTensor> call(const HeldDevice& device, std::string_view op, const TensorList& inputs,
                             const Attributes& attributes, const TensorList& outputs) {
  return hold(device->call(op, tensors_of(inputs), attributes, {.outputs = tensors_of(outputs)}));
}

void read_into(const HeldTensor& tensor, const Bytes<std::uint8_t>& bytes) {
  tensor->read(std::as_writable_bytes(std::span(bytes.data(), bytes.size())));
}

std::vector<HeldTensor> run(const HeldModel& model, const TensorMap& inputs, const Attributes& host_values,
                            const TensorList& outputs, bool prepared) {
  const CallOptions options{.outputs = tensors_of(outputs)};
  if (!prepared) return hold(model->run(tensors_of(inputs), host_values, options));
  // The plan and its shaders are in the device's caches.
  const Prepared call = model->prepare(tensors_of(inputs), host_values, options);
  call.run();
  return hold(call.outputs());
}

/// False if the model has no one plan to prepare.
bool prepare(const HeldModel& model, const TensorMap& inputs, const Attributes& host_values) {
  model->prepare(tensors_of(inputs), host_values);
  return !runtime::Access::callee(*model).is_segmented();
}

std::vector<std::string> input_names(const HeldModel& model) {
  std::vector<std::string> names;
  for (const Graph::Input& input : model->inputs()) names.push_back(input.name);
  return names;
}

using ProgressCallback = std::function<void(std::string_view, std::uint64_t, std::uint64_t)>;

OnProgress passing_to(const ProgressCallback& callback) {
  if (!callback) return {};
  return [callback](const Progress& at) { callback(at.step, at.done, at.total); };
}

/// Leaves `graph` empty.
HeldModel load_model(const HeldDevice& device, Graph& graph, const std::vector<std::string>& outputs,
                     bool check_indices, const ProgressCallback& on_progress, std::uint64_t max_loop_trips,
                     bool reduced_precision) {
  return HeldModel(
      Model(*device, std::exchange(graph, {}),
            {outputs, check_indices, passing_to(on_progress), max_loop_trips, reduced_precision}));
}

void bind_files(nb::module_& module) {
  using io::OnnxFile;
  const auto from_bytes = [](const Bytes<const std::uint8_t>& bytes) {
    return OnnxFile(std::as_bytes(std::span(bytes.data(), bytes.size())));
  };
  const auto read = [](OnnxFile& file, const std::vector<std::string>& outputs,
                       const ProgressCallback& on_progress) {
    return std::move(file).read({.outputs = outputs, .on_progress = passing_to(on_progress)});
  };
  nb::class_<OnnxFile>(module, "OnnxFile")
      .def_static(
          "open", [](const std::filesystem::path& path) { return OnnxFile(path); }, WithoutGil())
      .def_static("from_bytes", from_bytes, nb::keep_alive<0, 1>(), WithoutGil())
      .def_prop_ro("info", [](const OnnxFile& file) { return runtime::info_json(file.describe()); })
      .def_prop_ro("metadata", &OnnxFile::metadata_json)
      .def_prop_ro("external_files", &OnnxFile::external_files)
      .def("read", read, nb::arg(), nb::arg().none(), WithoutGil());
}

void bind_lists(nb::module_& module) {
  module.attr("version") = WGOPS_VERSION;
  nb::class_<AdapterInfo>(module, "Adapter")
      .def_ro("name", &AdapterInfo::name)
      .def_ro("backend", &AdapterInfo::backend)
      .def_ro("driver", &AdapterInfo::driver)
      .def_ro("software", &AdapterInfo::software)
      .def_ro("features", &AdapterInfo::features);
  module.def("adapters", adapters, WithoutGil());
  module.def("operators", [] {
    std::vector<std::string_view> ids;
    for (const ops::Operator* op : ops::all_operators()) ids.push_back(op->id);
    return ids;
  });
  module.def("has_several_outputs", [](std::string_view op) {
    const auto& outputs = ops::get_operator(op).outputs;
    return outputs[0].repeats || ops::count_required(outputs) > 1;
  });
  module.def("has_repeated_inputs", [](std::string_view op) {
    const auto& inputs = ops::get_operator(op).inputs;
    return !inputs.empty() && inputs[0].repeats;
  });
  module.def("host_operands", [](std::string_view op) {
    std::vector<std::string_view> names;
    for (const ops::AttributeInfo* operand : ops::get_operator(op).onnx_inputs())
      names.push_back(operand != nullptr ? operand->name : "");
    return names;
  });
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
         const ProgressCallback& on_progress, bool reduced_precision) {
        return HeldGenerator(std::make_shared<LockedGenerator>(
            Generator(*device, std::exchange(graph, {}),
                      {capacity, chunk, passing_to(on_progress), reduced_precision})));
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), WithoutGil());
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
      .def("run", run, WithoutGil())
      .def("prepare", prepare, WithoutGil());
  module.def("load_model", load_model, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
             nb::arg(), nb::arg(), WithoutGil());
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
  bind_files(module);
  bind_lists(module);
  module.def("open_device", open_device, WithoutGil());
  module.def("bfloat16_bits", bfloat16_bits);
}
