#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cases/case.hpp"
#include "cases/operands.hpp"

namespace wgops::io {

/// An ONNX model of one node, apart from Constant nodes, with older opsets put in today's terms.
struct Model {
  /// A tensor that the node reads.
  struct Input {
    std::string name;     ///< in the graph
    std::string operand;  ///< the operator's name for it
  };

  /// What the graph says of one of its inputs. An extent of -1 is open.
  struct Declaration {
    std::string name;
    std::optional<DType> dtype;
    std::optional<Shape> shape;
  };

  std::string file;
  const ops::Operator* op = nullptr;
  Attributes attributes;
  std::vector<Input> inputs;
  std::vector<std::string> outputs;  ///< the graph's names, in the operator's order
  std::vector<Declaration> graph_inputs;
  std::vector<cases::NamedTensor> constants;  ///< initializers and Constant nodes
};

/// Errors name the file. External data must lie in the model's folder or below it.
Model read_model(const std::filesystem::path& path);

/// The call that the model makes on `tensors`, which go by the graph's names or else by the operator's.
/// A tensor that is given replaces a constant.
cases::Call bind_model(Model model, std::vector<cases::NamedTensor> tensors);

/// The position of an output, by the graph's name or else by the operator's. Throws for an unknown name.
std::size_t output_position(const Model& model, std::string_view name);

/// A file that holds one TensorProto, as in `test_data_set_0/input_0.pb`.
HostTensor read_tensor_proto(const std::filesystem::path& path);

/// A case for each `test_data_set_*` beside the model, named after the folder and compared as ONNX does.
/// With none, one case on the declared shapes, checked against the reference. For `LoadOptions::load_model`.
std::vector<cases::Case> load_onnx_cases(const std::filesystem::path& model);

}  // namespace wgops::io
