#pragma once

#include "core/fail.hpp"
#include "core/shape.hpp"
#include "runtime/native.hpp"
#include "runtime/transfer.hpp"

namespace wgops::runtime {

/// A tensor between two segments: on the device, on the host, or both. Copies share what either has fetched.
class Datum {
 public:
  explicit Datum(Tensor tensor) : state_(std::make_shared<State>(State{std::move(tensor), nullptr})) {}
  explicit Datum(std::shared_ptr<const HostTensor> values)
      : state_(std::make_shared<State>(State{{}, std::move(values)})) {}

  static Datum scalar(DType dtype, std::uint64_t bits) {
    const auto values = std::make_shared<HostTensor>(TensorSpec{dtype});
    values->set_bits(0, bits);
    return Datum(values);
  }

  const TensorSpec& spec() const { return state_->values ? state_->values->spec : state_->tensor->spec(); }

  const Tensor& on(const Device& device) const {
    if (!state_->tensor) state_->tensor = upload(device, *state_->values);
    return *state_->tensor;
  }

  /// Waits for the GPU, unless the host has them.
  Task<const HostTensor*> values() const {
    if (!state_->values) {
      const auto values = std::make_shared<HostTensor>(spec());
      co_await native::read(*state_->tensor, values->data);
      state_->values = values;
    }
    co_return state_->values.get();
  }

  Task<std::int64_t> number(std::string_view name) const {
    if (spec().elements() != 1 || is_float(spec().dtype))
      fail("{} is {}, but must be one integer or bool", name, to_string(spec()));
    const HostTensor* known = co_await values();
    co_return static_cast<std::int64_t>(whole_value(spec().dtype, known->bits(0)));
  }

  bool given() const { return spec().shape != Shape{0}; }

 private:
  struct State {
    std::optional<Tensor> tensor;
    std::shared_ptr<const HostTensor> values;
  };
  std::shared_ptr<State> state_;
};

}  // namespace wgops::runtime
