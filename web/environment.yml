# What scripts/web needs beyond ../environment.yml.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - emscripten=4.0.9
  - nodejs=26.10.0
