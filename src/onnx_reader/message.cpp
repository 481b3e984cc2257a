#include "onnx_reader/message.hpp"

#include <upb/wire/reader.h>

#include <algorithm>
#include <new>

#include "core/fail.hpp"

namespace wgops::io {
namespace {

constexpr int kMaxMessageDepth = 100;
constexpr std::uint64_t kWindowBytes = 2 * kMaxLocalBytes;
/// Past a field's tag and length, and what upb may read ahead.
constexpr std::uint64_t kFieldHeadBytes = 64;
constexpr std::uint32_t kRawDataField = 9;

template <class Made>
Made* or_bad_alloc(Made* made) {
  if (made == nullptr) throw std::bad_alloc();
  return made;
}

/// upb merges whatever it decodes into a message, so a large one can be decoded field by field.
class FieldReader {
 public:
  FieldReader(Message& message, std::string_view what, Message::Read read)
      : message_(message), what_(what), read_(std::move(read)), size_(message.storage->size({})) {}

  Task<> merge(upb_Message* into, const upb_MiniTable* type, FileRange rest, int depth) {
    if (depth == kMaxMessageDepth) refuse();
    while (rest.size > kMaxLocalBytes) {
      const Field field = read_head(co_await bytes({rest.offset, kFieldHeadBytes}));
      const FileRange whole{rest.offset, field.head_bytes + field.size};
      if (whole.size > rest.size) refuse();
      rest = {rest.offset + whole.size, rest.size - whole.size};
      const FileRange value{whole.offset + field.head_bytes, field.size};
      const upb_MiniTableField* known = upb_MiniTable_FindFieldByNumber(type, field.number);
      const bool large = field.size > kMaxLocalBytes;
      if (large && type == &onnx__TensorProto_msg_init && field.number == kRawDataField) {
        auto* tensor = reinterpret_cast<onnx_TensorProto*>(into);
        onnx_TensorProto_clear_raw_data(tensor);
        message_.raw_data[tensor] = value;
      } else if (large && known != nullptr && upb_MiniTableField_IsSubMessage(known)) {
        co_await merge(child(into, known), upb_MiniTable_GetSubMessageTable(known), value, depth + 1);
      } else if (!large || known != nullptr) {
        decode(into, type, co_await bytes(whole), depth);
      }
    }
    decode(into, type, co_await bytes(rest), depth);
    co_return {};
  }

 private:
  struct Field {
    std::uint32_t number = 0;
    std::uint64_t head_bytes = 0;  ///< all of it, unless it has a length
    std::uint64_t size = 0;
  };

  [[noreturn]] void refuse() const { fail("truncated, or not {}", what_); }

  Field read_head(std::string_view head) const {
    const char* at = head.data();
    upb_EpsCopyInputStream stream;
    upb_EpsCopyInputStream_Init(&stream, &at, head.size());
    std::uint32_t tag = 0;
    int size = 0;
    at = upb_EpsCopyInputStream_IsDone(&stream, &at) ? nullptr : upb_WireReader_ReadTag(at, &tag, &stream);
    const std::uint8_t kind = upb_WireReader_GetWireType(tag);
    if (at == nullptr || kind == kUpb_WireType_StartGroup) refuse();
    at = kind == kUpb_WireType_Delimited ? upb_WireReader_ReadSize(at, &size, &stream)
                                         : upb_WireReader_SkipValue(at, tag, &stream);
    if (at == nullptr) refuse();
    return {upb_WireReader_GetFieldNumber(tag), static_cast<std::uint64_t>(at - head.data()),
            static_cast<std::uint64_t>(size)};
  }

  /// Valid until the next call.
  Task<std::string_view> bytes(FileRange range) {
    if (range.offset < window_offset_ || range.offset + range.size > window_offset_ + window_.size()) {
      window_offset_ = range.offset;
      window_ = std::string(std::min(std::max(range.size, kWindowBytes), size_ - range.offset), 0);
      co_await read_(range.offset, std::as_writable_bytes(std::span(window_)));
    }
    co_return std::string_view(window_).substr(range.offset - window_offset_, range.size);
  }

  void decode(upb_Message* into, const upb_MiniTable* type, std::string_view fields, int depth) const {
    const auto options = static_cast<int>(upb_DecodeOptions_MaxDepth(kMaxMessageDepth - depth));
    const upb_DecodeStatus status =
        upb_Decode(fields.data(), fields.size(), into, type, nullptr, options, message_.arena.ptr());
    if (status == kUpb_DecodeStatus_OutOfMemory) throw std::bad_alloc();
    if (status != kUpb_DecodeStatus_Ok) refuse();
  }

  upb_Message* child(upb_Message* parent, const upb_MiniTableField* field) const {
    upb_Arena* arena = message_.arena.ptr();
    if (!upb_MiniTableField_IsArray(field) && upb_Message_HasBaseField(parent, field))
      return upb_Message_GetMutableMessage(parent, field);
    upb_Message* made = or_bad_alloc(upb_Message_New(upb_MiniTable_GetSubMessageTable(field), arena));
    if (!upb_MiniTableField_IsArray(field)) {
      upb_Message_SetBaseFieldMessage(parent, field, made);
    } else if (!upb_Array_Append(or_bad_alloc(upb_Message_GetOrCreateMutableArray(parent, field, arena)),
                                 {.msg_val = made}, arena)) {
      throw std::bad_alloc();
    }
    return made;
  }

  Message& message_;
  std::string_view what_;
  Message::Read read_;
  std::uint64_t size_;
  std::string window_;
  std::uint64_t window_offset_ = 0;
};

Task<> read_at_once(Storage& storage, std::uint64_t offset, std::span<std::byte> bytes) {
  storage.read({}, offset, bytes);
  co_return {};
}

Task<std::unique_ptr<Message>> parse_fields(std::unique_ptr<Storage> storage, const upb_MiniTable* type,
                                            std::string_view what, Message::Read read) {
  auto message = std::make_unique<Message>();
  message->storage = std::move(storage);
  const std::uint64_t size = message->storage->size({});
  check_message_size(size);
  message->root = or_bad_alloc(upb_Message_New(type, message->arena.ptr()));
  if (!read) read = std::bind_front(read_at_once, std::ref(*message->storage));
  FieldReader reader(*message, what, std::move(read));
  co_await reader.merge(message->root, type, {0, size}, 0);
  co_return message;
}

}  // namespace

Task<std::unique_ptr<Message>> Message::parse(std::unique_ptr<Storage> storage, const upb_MiniTable* type,
                                              std::string_view what, Read read) {
  return parse_fields(std::move(storage), type, what, std::move(read));
}

void check_message_size(std::uint64_t bytes) {
  if (bytes > kMaxMessageBytes) fail<Unsupported>("{} bytes are past protobuf's limit of 2 GiB", bytes);
}

}  // namespace wgops::io
