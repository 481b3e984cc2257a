#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/key.hpp"
#include "kernels/planner.hpp"

namespace wgops::kernels {

/// An axis of an index map. It has one stride for each component of the map's result.
struct MapAxis {
  std::int64_t extent = 1;
  Ints strides;
};

/// What a shader will divide: below 2^15 one multiplication does it, below 2^31 four.
enum class Dividend { small, any };

/// A byte of what a shuffle reads: `byte` of its array number `source`.
struct ByteSource {
  std::int64_t source = 0;
  std::int64_t byte = 0;
};

/// How a number becomes an 8- or 16-bit integer.
struct IntegerStore {
  bool truncate = false;  ///< toward zero, not to the nearest
  bool saturate = true;   ///< may be false if no number can be out of range
};

/// Declares a dispatch once for both sides: each call adds to the bindings and parameters, and to the key
/// from which common/prelude.wgsl makes the matching WGSL.
class DispatchBuilder {
 public:
  /// The dispatch writes `written`. With `bake`, its parameters become constants of its shader.
  DispatchBuilder(Planner& planner, std::string_view file, Slot written, bool bake);

  Planner& planner() const { return planner_; }
  Slot written() const { return written_; }
  /// For a dispatch that writes several buffers, none of which it reads: the one that is bound next.
  void set_written(Slot slot) { written_ = slot; }
  /// For one that reads them too. Call it before anything is bound.
  void also_writes(Slot slot) { also_written_.push_back(slot); }
  bool baked() const { return bake_; }

  /// Fields for the template.
  void set(std::initializer_list<Key::Field> fields) { key_.add(fields); }

  /// Binds `range` as `name: array<element>`. Returns the buffer offset that is address 0 in the shader.
  std::int64_t bind(std::string_view name, Slot slot, ByteRange range, std::string_view element);
  /// Binds a dense tensor of so many words, and declares `p_name()`, the index of its first.
  void bind_words(std::string_view name, const View& view, std::int64_t count, std::string_view element);
  /// Binds `table: array<vec4u>`.
  void bind_table(std::vector<std::uint32_t> words);

  /// Binds as `bind` does, and declares `name_read(address) -> array<u32, ceil(bytes / 4)>`, with the widest
  /// loads that addresses of this `alignment` allow.
  std::int64_t reader(std::string_view name, const View& view, ByteRange range, std::int64_t bytes,
                      std::int64_t alignment);

  /// Declares the same on a binding of words that is there already.
  void word_reader(std::string_view name, std::string_view binding, std::int64_t bytes,
                   std::int64_t alignment) {
    declare_reader(name, binding, bytes, alignment, 4);
  }

  /// Binds as `bind` does, for loads of single floats. Declares `name_hold(address)`, which gives a
  /// `name_Held`, and `name_value(held)`, an f32. They are apart so that a load can be in flight for a while.
  /// `in_words` keeps a compiler from packing two f16 into a register, for which it would wait for them.
  std::int64_t float_reader(std::string_view name, const View& view, ByteRange range, bool in_words = false);

  /// Declares `p_name()`: a u32, or a vector of up to four. Values wrap, as the shader's arithmetic does.
  void parameter(std::string_view name, std::span<const std::int64_t> values);
  void parameter(std::string_view name, std::initializer_list<std::int64_t> values) {
    parameter(name, std::span(values));
  }
  void parameter(std::string_view name, std::int64_t value) { parameter(name, std::span(&value, 1)); }
  /// Declares `p_name()` and `over_name(n)`, the quotient.
  void divisor(std::string_view name, std::int64_t value, Dividend dividend);
  /// Declares `name(index)`: `origin` plus the strides times the coordinates of a flat index over `axes`,
  /// which are innermost first. The outermost has no bound.
  void index_map(const std::string& name, const Ints& origin, std::vector<MapAxis> axes, Dividend dividend);
  /// Declares `name(array of sources) -> array of words`, whose bytes are `picks`.
  void shuffle(std::string_view name, std::int64_t sources, std::int64_t source_words,
               const std::vector<ByteSource>& picks);
  /// Includes the conversions of common/dtypes.wgsl for these formats.
  void formats(std::initializer_list<std::string_view> names) { formats_.insert(names); }
  void integer_store(IntegerStore integers) { integers_ = integers; }
  /// Includes one of map/libraries.wgsl.
  void library(std::string_view name) { libraries_.insert(name); }

  /// Adds the dispatch to the plan.
  void finish(std::int64_t workgroups, std::int64_t workgroup_size);

 private:
  void declare_binding(std::string_view name, std::string_view element, const Binding& binding);
  void declare_reader(std::string_view name, std::string_view binding, std::int64_t bytes,
                      std::int64_t alignment, std::int64_t load_bytes);

  Planner& planner_;
  Slot written_;
  std::vector<Slot> also_written_;
  bool bake_;
  Dispatch dispatch_;
  Key key_;
  Key bindings_ = Key::list(512);
  Key readers_ = Key::list();
  Key float_readers_ = Key::list();
  Key parameters_ = Key::list(4096);
  Key divisors_ = Key::list();
  Key maps_ = Key::list(1024);
  Key shuffles_ = Key::list();
  std::set<std::string_view> formats_, libraries_;
  IntegerStore integers_;
  bool binds_f16_ = false;
};

/// "u32", "vec2u" or "vec4u".
std::string_view vector_type(std::int64_t bytes);
/// The format of common/dtypes.wgsl that leaves elements of this width as they are.
std::string_view bits_format(std::int64_t bytes);

}  // namespace wgops::kernels
