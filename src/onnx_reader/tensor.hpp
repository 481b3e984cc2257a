#pragma once

#include "core/host_tensor.hpp"
#include "onnx_reader/message.hpp"

namespace wgops::io {

/// From ONNX's number for an element type.
DType onnx_dtype(std::int32_t type);

/// Valid, and within the limits.
TensorSpec spec_of(const onnx_TensorProto* proto);
TensorSpec spec_of(const onnx_SparseTensorProto* proto);

enum class Bytes { local, may_be_remote };

/// `message` is the one that holds the tensor.
HostTensor from_proto(const onnx_TensorProto* proto, const Message& message, Bytes bytes = Bytes::local);
HostTensor from_proto(const onnx_SparseTensorProto* proto, const Message& message);

}  // namespace wgops::io
