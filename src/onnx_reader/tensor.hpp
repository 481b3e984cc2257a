#pragma once

#include <onnx/onnx_pb.h>

#include <filesystem>

#include "core/host_tensor.hpp"

namespace wgops::io {

/// Fills `message` from a file. `what` names the kind of file in errors.
void read_proto(const std::filesystem::path& path, google::protobuf::MessageLite& message,
                std::string_view what);

/// From ONNX's number for an element type.
DType onnx_dtype(std::int32_t type);

/// `folder` is that of the file that holds the tensor: external data must lie within it.
HostTensor from_proto(const onnx::TensorProto& proto, const std::filesystem::path& folder);

}  // namespace wgops::io
