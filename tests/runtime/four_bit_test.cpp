#include <catch2/catch_test_macros.hpp>

#include "runtime/support.hpp"

using namespace wgops;
using namespace wgops::testing;

TEST_CASE("a 4-bit tensor casts, as an input and as a model's constant") {
  const Device gpu;
  // Folded on the host, computed at load, and kept packed as a weight.
  for (const Shape& shape : {Shape{}, Shape{3, 5}, Shape{7, 301}, Shape{129, 256}}) {
    for (const DType dtype : {DType::int4, DType::uint4}) {
      const TensorSpec spec{dtype, shape};
      std::vector<std::byte> bytes(spec.bytes());
      Words want(spec.elements());
      for (std::size_t i = 0; i < want.size(); ++i) {
        const auto bits = static_cast<std::int32_t>((i * 7 + i / 16 + 9) % 16);
        bytes[i / 2] |= static_cast<std::byte>(bits << (i % 2 * 4));
        want[i] = dtype == DType::int4 && bits > 7 ? bits - 16 : bits;
      }
      const Attributes to{{"to", "int32"}};
      CHECK(gpu.call("Cast", {gpu.upload(bytes, spec)}, to)[0].download<std::int32_t>() == want);
      const Model model(
          gpu, {.constants = {{"w", spec, bytes}}, .nodes = {{"Cast", {"w"}, {"y"}, to}}, .outputs = {"y"}});
      CHECK(model.run({})[0].download<std::int32_t>() == want);
    }
  }
}

TEST_CASE("other operands refuse a 4-bit tensor by name") {
  const Device gpu;
  const Tensor packed = gpu.empty({DType::int4, {3}});
  CHECK(packed.spec().bytes() == 2);
  check_refused<Unsupported>([&] { gpu.call("Transpose", {packed}); }, {"Transpose: x is int4"});
  check_refused<Unsupported>([&] { gpu.call("Cast", {packed}, {{"to", "uint4"}}); },
                             {"Cast: output is uint4"});
}

TEST_CASE("a model gives a 4-bit tensor as an output") {
  const Device gpu;
  const Bytes packed{0x9c, 0x05};
  const Model passed_on(gpu, {.inputs = {{"x", DType::int4}}, .outputs = {"x"}});
  const Tensor y =
      passed_on.run({{"x", gpu.upload(std::as_bytes(std::span(packed)), {DType::int4, {3}})}})[0];
  CHECK(gpu.call("Cast", {y}, {{"to", "int32"}})[0].download<std::int32_t>() == Words{-4, -7, 5});
}
