#pragma once

#include "kernels/matmul/product.hpp"

/// How the tiled kernel sees a product's axes, and how it loads each factor.
namespace wgops::kernels {

using Axes = std::vector<std::size_t>;

struct Roles {
  Axes batch, rows, columns, depth;
  std::optional<std::size_t> points = {};  ///< with Winograd, the taps that are transformed
};

/// Unit axes have none.
Roles roles_of(const Product& product, std::optional<std::size_t> points = {});
std::int64_t extent_of(const Shape& space, const Axes& axes);

/// The most elements, of 4, 2 and 1, that lie next to each other wherever a run of them starts along `axes`.
/// The second number is what their addresses are a multiple of.
std::pair<std::int64_t, std::int64_t> run_along(const Factor& factor, const Shape& space, const Axes& axes);

/// What the address of every four results along `columns` is a multiple of, or 0 if they are no aligned run.
std::int64_t chunk_alignment(const Epilogue& epilogue, const Axes& columns);

/// How an invocation loads the four lines (rows of `a`, columns of `b`) that it stages as a vector.
struct Loading {
  const Factor& factor;
  Shape space;
  const Axes& lines;
  bool any_size;             ///< one shader serves every extent and alignment
  bool across = false;       ///< in one load
  bool along_depth = false;  ///< its neighbours take the next terms of the same lines
  bool spread =
      false;  ///< the lines lie a quarter of a tile apart, and its neighbours take those next to them

  Loading(const Planner& planner, const Factor& of, Shape over, const Roles& roles, const Axes& own,
          bool general);
};

/// What a workgroup stages of a factor at a time.
struct Staging {
  std::int64_t lines;
  std::int64_t depth;
  std::int64_t threads;
  bool ragged;  ///< the terms may end inside a tile, whatever they do for these extents
};

/// Declares what matmul/factor.wgsl needs.
Key declare_factor(DispatchBuilder& builder, const std::string& name, const Loading& loading,
                   const Roles& roles, const Staging& staging);

}  // namespace wgops::kernels
