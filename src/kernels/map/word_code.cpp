#include "kernels/map/word_code.hpp"

#include <algorithm>

namespace wgops::kernels {
namespace {

class WordCode {
 public:
  explicit WordCode(const Expression& expression)
      : expression_(expression), emitted_(expression.steps.size()) {
    // A step that several others use must be in scope for them all.
    std::vector<int> uses(emitted_.size());
    for (const Step& step : expression.steps) {
      for (const std::size_t argument : step.arguments) ++uses[argument];
    }
    for (std::size_t number = 0; number < uses.size(); ++number) {
      if (uses[number] != 1 && (uses[number] == 0 || guard_at(number) == nullptr)) emit(number, nullptr);
    }
  }

  const std::vector<Key>& lines() const { return lines_; }

 private:
  const Leaf* guard_at(std::size_t number) const {
    const Step& step = expression_.steps[number];
    const Leaf& leaf = expression_.leaves[step.leaf];
    return step.function.empty() && leaf.kind == Leaf::Kind::guard ? &leaf : nullptr;
  }

  /// `entered` is the guard that the chunk is known to reach into.
  void emit(std::size_t number, const Leaf* entered) {
    if (emitted_[number]) return;
    emitted_[number] = true;
    const Step& step = expression_.steps[number];
    if (step.function.empty()) {
      const Leaf& leaf = expression_.leaves[step.leaf];
      const auto window = [](const Walk& walk) { return std::pair(walk.begin, walk.end); };
      const bool sure =
          entered != nullptr && std::ranges::equal(leaf.axes, entered->axes, {}, window, window);
      add("fetch", number, {{"operand", step.leaf}, {"skips", leaf.windowed(expression_.space) && !sure}});
      return;
    }
    const std::size_t condition = step.arguments[0];
    const Key::Field if_true{"if_true", step.arguments[1]};
    const Key::Field if_false{"if_false", step.arguments[2]};
    if (const Leaf* guard = guard_at(condition)) {
      emit(step.arguments[2], entered);
      add("enter", number, {{"guard", expression_.steps[condition].leaf}, if_false});
      emit(step.arguments[1], guard);
      add("leave", number, {if_true});
    } else {
      for (const std::size_t argument : step.arguments) emit(argument, entered);
      add("select", number, {{"condition", condition}, if_true, if_false});
    }
  }

  void add(std::string_view kind, std::size_t step, std::initializer_list<Key::Field> fields) {
    lines_.push_back(Key::object({{"kind", kind}, {"step", step}}));
    lines_.back().add(fields);
  }

  const Expression& expression_;
  std::vector<bool> emitted_;
  std::vector<Key> lines_;
};

}  // namespace

bool moves_words(const Expression& expression) {
  return expression.moves_bits() && expression.element_bytes() <= 4 &&
         std::ranges::all_of(expression.steps, [&](const Step& step) {
           return step.function.empty() || expression.steps[step.arguments[0]].function.empty();
         });
}

Key word_code(const Expression& expression) {
  return Key::object(
      {{"by_words", true}, {"lines", WordCode(expression).lines()}, {"result", expression.steps.size() - 1}});
}

}  // namespace wgops::kernels
