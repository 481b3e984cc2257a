#pragma once

#include <array>
#include <stdexcept>
#include <string>
#include <string_view>
#include <wgops/error.hpp>

namespace wgops::fuzz {

// Each of these may refuse its input with a wgops::Error. Any other exception is a find.
void case_file(std::string_view bytes);
void metric(std::string_view bytes);
void npy(std::string_view bytes);
void attribute(std::string_view bytes);
void planner(std::string_view bytes);
void picture(std::string_view bytes);
void tensor_proto(std::string_view bytes);
void onnx_model(std::string_view bytes);
void graph_checker(std::string_view bytes);

struct Target {
  std::string_view name;  ///< also its folder under corpus/
  void (*body)(std::string_view);

  void run(std::string_view bytes) const {
    try {
      body(bytes);
    } catch (const Error&) {
      return;
    }
  }
};

inline constexpr auto kTargets = std::to_array<Target>({{"case_file", case_file},
                                                        {"metric", metric},
                                                        {"npy", npy},
                                                        {"attribute", attribute},
                                                        {"planner", planner},
                                                        {"picture", picture},
                                                        {"pb", tensor_proto},
                                                        {"onnx", onnx_model},
                                                        {"graph", graph_checker}});

inline void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(std::string("broken promise: ") + promise);
}

}  // namespace wgops::fuzz
