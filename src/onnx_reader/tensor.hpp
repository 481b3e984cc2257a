#pragma once

#include <onnx/onnx_pb.h>

#include <filesystem>
#include <span>

#include "core/host_tensor.hpp"

namespace wgops::io {

/// Fills `message` from a file. `what` names the kind of file in errors.
void read_proto(const std::filesystem::path& path, google::protobuf::MessageLite& message,
                std::string_view what);
void parse_proto(std::span<const std::byte> bytes, google::protobuf::MessageLite& message,
                 std::string_view what);

/// From ONNX's number for an element type.
DType onnx_dtype(std::int32_t type);

/// Valid, and within the limits.
TensorSpec spec_of(const onnx::TensorProto& proto);
TensorSpec spec_of(const onnx::SparseTensorProto& proto);

/// `file` is the one that holds the tensor, beside which external data must lie. Empty: there is none.
HostTensor from_proto(const onnx::TensorProto& proto, const std::filesystem::path& file);
HostTensor from_proto(const onnx::SparseTensorProto& proto, const std::filesystem::path& file);

}  // namespace wgops::io
