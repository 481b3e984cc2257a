# The binaryen that this Emscripten's package asks for is too old for its optimised links.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - binaryen=121
