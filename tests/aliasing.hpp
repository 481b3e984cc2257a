#pragma once

#include "kernels/plan.hpp"

namespace wgops::testing {

/// Whether a dispatch has writable bindings that overlap. Browsers refuse that, but wgpu does not.
inline bool has_aliased_bindings(const kernels::Plan& plan) {
  for (const kernels::Dispatch& dispatch : plan.dispatches) {
    for (const kernels::Binding& a : dispatch.bindings) {
      for (const kernels::Binding& b : dispatch.bindings) {
        if (&a != &b && a.writable && a.slot == b.slot && a.offset < b.offset + b.size &&
            b.offset < a.offset + a.size)
          return true;
      }
    }
  }
  return false;
}

}  // namespace wgops::testing
