// The operators that only decompositions call.
#include <numeric>

#include "core/attributes.hpp"
#include "reference/sums.hpp"

namespace wgops::reference {
namespace {

Source same_bits(const Request& /*request*/, std::span<const Source> inputs) {
  return [inputs](std::uint64_t index) { return inputs[0](index); };
}

Source iota(const Request& /*request*/, std::span<const Source> /*inputs*/) {
  return [](std::uint64_t index) { return index; };
}

Source bytes_of_nibbles(const Request& /*request*/, std::span<const Source> inputs) {
  return [inputs](std::uint64_t index) {
    return (inputs[0](2 * index) & 15) | (inputs[0](2 * index + 1) & 15) << 4;
  };
}

Source nibbles_of_bytes(const Request& /*request*/, std::span<const Source> inputs) {
  return [inputs](std::uint64_t index) { return inputs[0](index / 2) >> (index % 2 * 4) & 15; };
}

Source arg_sort(const Request& request, std::span<const Source> inputs) {
  const auto order = once_a_row(
      [keys = Numbers(request, inputs, 0), length = request.inputs[0].shape[1]](std::uint64_t row) {
        std::vector<std::pair<__int128, std::int64_t>> items;
        items.reserve(length);
        for (std::int64_t i = 0; i < length; ++i)
          items.emplace_back(keys.whole(static_cast<std::int64_t>(row) * length + i), i);
        std::ranges::sort(items);
        return items;
      });
  return [order, kept = request.outputs[0].shape[1]](std::uint64_t index) {
    return order(index / kept)[index % kept].second;
  };
}

Source last_writer(const Request& request, std::span<const Source> inputs) {
  const auto writers = std::make_shared<std::vector<std::uint32_t>>(request.outputs[0].elements());
  for (std::uint32_t i = 0; i < request.inputs[0].elements(); ++i) {
    if (const std::uint64_t place = inputs[0](i); place < writers->size()) (*writers)[place] = i + 1;
  }
  return [writers](std::uint64_t index) { return (*writers)[index]; };
}

}  // namespace

std::vector<Operator> primitive_operators() {
  return {{"ai.onnx.BitCast", {}, same_bits},    {"wgops.Iota", {}, iota},
          {"wgops.Bytes", {}, bytes_of_nibbles}, {"wgops.Nibbles", {}, nibbles_of_bytes},
          {"wgops.ArgSort", {}, arg_sort},       {"wgops.LastWriter", {}, last_writer}};
}

}  // namespace wgops::reference
