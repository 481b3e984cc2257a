#pragma once

// The whole public API.
#include <wgops/device.hpp>
#include <wgops/error.hpp>
#include <wgops/generator.hpp>
#include <wgops/graph.hpp>
#include <wgops/model.hpp>
#include <wgops/ops/bias_add.hpp>
#include <wgops/ops/resize.hpp>
#include <wgops/ops/tile.hpp>
#include <wgops/ops/transpose.hpp>
#include <wgops/ops/where.hpp>
#include <wgops/plan.hpp>
#include <wgops/types.hpp>
