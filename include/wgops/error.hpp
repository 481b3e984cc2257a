#pragma once

#include <stdexcept>

namespace wgops {

/// The base of everything that wgops throws.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The request or file is wrong. Nothing was sent to the GPU.
class InvalidArgument : public Error {
 public:
  using Error::Error;
};

/// The request is valid, but past what wgops or this device can do. Nothing was sent to the GPU.
class Unsupported : public Error {
 public:
  using Error::Error;
};

/// No adapter, no memory, a shader that the driver rejects, or a lost device.
class DeviceError : public Error {
 public:
  using Error::Error;
};

}  // namespace wgops
