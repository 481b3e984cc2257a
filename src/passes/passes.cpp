#include "passes/passes.hpp"

namespace wgops::passes {

graph::Network simplify(graph::Network network) {
  if (network.is_segmented()) return network;
  for (const auto pass : {fold_constants, merge_equal_nodes, recognise_norms, recognise_gelu,
                          recognise_attention, define_empty_phases})
    pass(network);
  network.renew_serial();
  return network;
}

Packed pack(graph::Network network) {
  if (network.is_segmented()) return {.network = std::move(network)};
  network = simplify(std::move(network));
  for (const auto pass : {drop_zero_points, recognise_dynamic_products, fold_batch_norm, join_products,
                          join_quantized_products, reorder_filters})
    pass(network);
  return extract_weights(std::move(network));
}

}  // namespace wgops::passes
