#include "onnx_reader/tensor_file.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "onnx_reader/tensor.hpp"

namespace wgops::io {

std::pair<std::string, HostTensor> read_named_tensor_proto(const std::filesystem::path& path) {
  return with_context(path.string(), [&] {
    constexpr std::string_view kWhat = "an ONNX tensor";
    const auto message = Message::parse(file_storage(path, kWhat), &onnx__TensorProto_msg_init, kWhat).get();
    const auto* proto = reinterpret_cast<const onnx_TensorProto*>(message->root);
    return std::pair(text(onnx_TensorProto_name(proto)), from_proto(proto, *message));
  });
}

void check_tensor_proto(const TensorSpec& spec) {
  constexpr std::uint64_t kHeaderBytes = 1 << 16;
  check_message_size(spec.bytes() + kHeaderBytes);
}

std::string tensor_proto_bytes(const std::string& name, const HostTensor& tensor) {
  check_tensor_proto(tensor.spec);
  const upb::Arena arena;
  onnx_TensorProto* proto = onnx_TensorProto_new(arena.ptr());
  if (proto == nullptr) throw std::bad_alloc();
  onnx_TensorProto_set_name(proto, {name.data(), name.size()});
  for (const std::int64_t extent : tensor.spec.shape) {
    if (!onnx_TensorProto_add_dims(proto, extent, arena.ptr())) throw std::bad_alloc();
  }
  for (int type = 0; type <= onnx_TensorProto_INT4; ++type) {
    if (dtype_of_onnx(type) == tensor.spec.dtype) onnx_TensorProto_set_data_type(proto, type);
  }
  onnx_TensorProto_set_raw_data(proto,
                                {reinterpret_cast<const char*>(tensor.data.data()), tensor.data.size()});
  std::size_t size = 0;
  const char* bytes = onnx_TensorProto_serialize(proto, arena.ptr(), &size);
  if (bytes == nullptr) throw std::bad_alloc();
  return {bytes, size};
}

}  // namespace wgops::io
