#pragma once

#include <wgops/model.hpp>

#include "commands.hpp"

/// A request's sources are arrays and downloads that stay in JavaScript. Commands name them by position.
namespace wgops::web {

/// Each remote tensor of a model holds this, so it tells whether the model still needs its sources.
using SourceUse = std::shared_ptr<const void>;

std::shared_ptr<const runtime::RemoteBytes> remote_bytes(std::int64_t source, std::uint64_t offset,
                                                         SourceUse use = {});

/// The first source is an `.onnx` file of `size` bytes. Those of its external data are opened after it.
Task<Graph> read_model(std::string name, std::uint64_t size, ModelOptions options, SourceUse use);

}  // namespace wgops::web
