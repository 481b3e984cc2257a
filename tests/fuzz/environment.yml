# What scripts/fuzz needs beyond the project's own environment.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clangxx=23.1.3
  - compiler-rt=23.1.3
  - gxx=15.3.0
