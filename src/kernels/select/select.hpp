#pragma once

#include "kernels/map/expression.hpp"
#include "kernels/planner.hpp"

/// Kernels that choose among a list's items. Every operand fits a binding, and the outputs are int32.
namespace wgops::kernels {

/// For each of `places`, one more than the last position in `targets` that holds it, or else 0.
void plan_last_writer(Planner& planner, const Expression& targets, std::int64_t places, const View& output);

/// For each image and class, the boxes that overlap no better one which was kept.
struct Suppression {
  Expression corners;  ///< float32 (images, boxes, 4): the two least coordinates, and then the two greatest
  Expression order;  ///< int32 (images, classes, boxes): the best first, and -1 for those that score too low
  std::int64_t images = 0;
  std::int64_t classes = 0;
  std::int64_t boxes = 0;
  std::int64_t most = 0;
  float overlap = 0;  ///< the most intersection over union that two kept boxes may have
};

/// The output is (images, classes, most), filled up with -1.
void plan_suppression(Planner& planner, const Suppression& problem, const View& output);

}  // namespace wgops::kernels
