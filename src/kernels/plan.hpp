#pragma once

#include <wgops/plan.hpp>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "core/host_tensor.hpp"

namespace wgops::kernels {

/// Where an operand lies. A plan holds for every buffer with an equal placement.
struct Placement {
  int buffer = 0;              ///< equal numbers mean one WGPUBuffer
  std::uint64_t offset = 0;    ///< bytes from the buffer's start, a multiple of 4
  std::uint64_t capacity = 0;  ///< the buffer's size: a binding may reach up to here
  Ints strides = {};           ///< in elements, not negative, inputs only; empty means dense
  /// Unless 0, the buffer is really several of this size, end to end, and no binding may cross from one to
  /// the next. A multiple of the binding alignment.
  std::uint64_t segment_bytes = 0;

  bool operator==(const Placement&) const = default;
};

/// Kernel choices by kind of problem (`Plan::kind`): what a tuning file holds.
using Tuning = std::map<std::string, KernelChoice, std::less<>>;

/// What a device has beyond WebGPU's core. Each adds variants, and every operator runs without any.
struct Features {
  bool shader_f16 = false;
  bool subgroups = false;
  /// `pack2x16float` is known to round to nearest even. Otherwise each shader tries it, and has a slower way
  /// too.
  bool packs_to_nearest = false;
};

/// Everything but the request that a plan depends on.
struct Target {
  Limits limits = {};
  /// Empty: each operand is dense, at the start of its own buffer, whose size is rounded up to 16 bytes.
  std::vector<Placement> inputs = {};
  std::vector<Placement> outputs = {};
  bool prepared = false;  ///< shaders may be made for these very extents
  KernelChoice kernel = {};
  const Tuning* tuning = nullptr;   ///< `kernel` overrides it; a stale entry in it is ignored
  std::uint64_t segment_bytes = 0;  ///< as in `Placement`, of the buffers that the plan asks for
  Features features = {};
};

/// Scratch is one buffer, shared with no operand. Each temporary, constant and weight is a buffer of its own,
/// of whole 16 bytes. `table` is the dispatch's own `table`.
enum class SlotKind { input, output, scratch, table, temporary, constant, weight };

std::string_view slot_name(SlotKind kind);

struct Slot {
  SlotKind kind = SlotKind::input;
  std::uint32_t index = 0;

  bool operator==(const Slot&) const = default;
};

struct Binding {
  Slot slot;
  std::uint64_t offset = 0;  ///< from the start of the slot's buffer, not of its tensor
  std::uint64_t size = 0;
  bool writable = false;  ///< `read_write` in the shader
};

/// The entry point is `main`. In group 0, binding 0 is a uniform buffer that holds `parameters`, and binding
/// `i + 1` is `bindings[i]`, a storage buffer. A shader may leave some unused, so use an explicit layout.
struct Dispatch {
  /// The only input of `render_shader`; it also fixes the bind group layout. Repeated stages share theirs.
  std::shared_ptr<const std::string> shader_key;
  std::vector<std::uint32_t> parameters;  ///< a non-zero multiple of 16 bytes
  std::vector<std::uint32_t> table;
  std::vector<Binding> bindings;
  std::uint32_t grid_x = 1;
  std::uint32_t grid_y = 1;
};

/// A tunable and its values. WORKGROUP_SIZE takes any other size that the device allows, too. FUSE, which
/// belongs to no variant, is 0 to give each node of a graph its own kernel.
struct Tunable {
  std::string name;
  Ints values;
};

struct Variant {
  std::string name;
  std::string summary;
  std::vector<Tunable> tunables;
};

/// One kernel of a plan, which is several dispatches if its tensors are huge or ragged.
struct Stage {
  std::size_t first_dispatch = 0;
  std::string variant = "none";
  std::string reason = {};                   ///< why that variant, for `explain`
  std::string kind = {};                     ///< the class of problems that share a tuning
  std::vector<std::string> applicable = {};  ///< every variant that could be forced here
  std::vector<std::size_t> nodes = {};       ///< that it computes; none if it copies an input to an output
  std::uint64_t bytes = 0;                   ///< read and written
  std::uint64_t flops = 0;  ///< two for each multiply-add of a product; 0 if memory bounds it
};

/// Plain data. The dispatches run in order; an empty output has none.
struct Plan {
  std::vector<TensorSpec> outputs;
  std::vector<Dispatch> dispatches;
  std::uint64_t scratch_bytes = 0;
  std::vector<std::uint64_t> temporaries;  ///< their sizes
  std::vector<std::shared_ptr<const HostTensor>> constants;
  bool shares_input = false;  ///< the output is the first input under another shape, so nothing runs

  std::vector<Stage> stages;
  /// What a graph's nodes would read and write one by one. Those that only rename a tensor count nothing.
  std::uint64_t unfused_bytes = 0;

  /// The stage that moves the most bytes, which stands for the plan in reports and in tuning.
  const Stage& main_stage() const;
};

/// Every variant of every family.
const std::vector<Variant>& all_variants();
/// Null for an unknown name.
const Variant* find_variant(std::string_view name);
bool is_tunable(std::string_view name);

/// The WGSL for a `Dispatch::shader_key`. Safe to call from any thread.
std::string render_shader(const std::string& shader_key);

/// The format of docs/embedding.md.
std::string to_json(const Plan& plan);

/// A plain copy from input 0 to output 0, each `bytes` long (a multiple of 16), as the yardstick of a
/// benchmark. There is one plan for each way of doing it: time them all and take the best.
std::vector<Plan> plan_copies(std::uint64_t bytes, const Target& target);

}  // namespace wgops::kernels
