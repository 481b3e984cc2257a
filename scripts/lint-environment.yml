# What scripts/lint needs beyond environment.yml.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-tools=22.1.0
  - clang-22=22.1.0
  - python=3.11.17
  - numpy=2.4.6
  - ruff=0.16.9
  - mypy=2.3.0
