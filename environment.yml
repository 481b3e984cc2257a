# What ./run and ./check build and run with. They recreate the environment when this file changes.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx=15.3.0
  - cmake=4.4.4
  - ninja=1.13.2
  - wgpu-native=27.0.4.0
  - webgpu-headers=0.0.0.2024.11.12.bac5208
  - mesa-lavapipe=26.2.3
  - libvulkan-loader=1.4.357.0
  - inja=3.5.0
  - nlohmann_json=3.12.0
  - cli11=2.7.2
  - fmt=12.2.0
  - catch2=3.16.0
  - libpng=1.6.59
  - libjpeg-turbo=3.2.0
  - libexif=0.6.26
  - zlib=1.3.2
  - libonnx=1.22.0
  - libprotobuf=7.35.1
  - onnx=1.22.0
  - numpy=2.4.6
  - python=3.11.17
