#pragma once

#include <vector>

#include "graph/network.hpp"

/// Rewrites that run once, when a model is loaded. They know no shapes but those of constants, and match on
/// dataflow alone. Each keeps the inputs, the outputs and, but for rounding, the results.
namespace wgops::passes {

/// The passes that always pay.
graph::Network simplify(graph::Network network);

/// A network whose weights are to be made once, on the GPU.
struct Packed {
  /// Its `weights` are the outputs of the recipes, one after the other, and then `copied`.
  graph::Network network;
  std::vector<graph::Network> recipes;  ///< they have no inputs
  std::vector<std::shared_ptr<const HostTensor>> copied;
};

/// `simplify`, then the passes that move work into the weights.
Packed pack(graph::Network network);

void fold_constants(graph::Network& network);
void merge_equal_nodes(graph::Network& network);
void recognise_norms(graph::Network& network);
void recognise_gelu(graph::Network& network);
void recognise_attention(graph::Network& network);
void define_empty_phases(graph::Network& network);
void drop_zero_points(graph::Network& network);
void recognise_dynamic_products(graph::Network& network);
void fold_batch_norm(graph::Network& network);
void join_products(graph::Network& network);
void join_quantized_products(graph::Network& network);
void reorder_filters(graph::Network& network);
Packed extract_weights(graph::Network network);

}  // namespace wgops::passes
