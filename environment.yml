# Everything that builds, tests and lints Weft. `./run` makes this environment on first use.
name: weft
channels:
  - conda-forge
  - nodefaults
dependencies:
  # Toolchain
  - gxx=14.4.0
  - cmake=4.4.4
  - ninja=1.13.2
  - ccache=4.14
  - mold=2.40.4
  # Libraries
  - onednn=3.13.4=threadpool*
  - tbb-devel=2023.1.0
  - libboost-headers=1.91.0
  - libhwy=1.4.0
  - xbyak=7.37
  - nlohmann_json=3.12.0
  - cli11=2.7.2
  - openblas=0.3.34=pthreads*
  - libpng=1.6.59
  - libjpeg-turbo=3.2.0
  - zlib=1.3.2
  - xxhash=0.8.3
  - libcurl=8.23.0
  - libutf8proc=2.11.3
  - pcre2=10.47
  - libsndfile=1.2.2
  - soxr=0.1.3
  - openmpi=5.0.11
  - dlpack=1.3
  # Tests and checks
  - gtest=1.17.0
  - gmock=1.17.0
  - clang-tools=22.1.0
  - clang-22=22.1.0  # the built-in headers that clang-tidy needs
  - compiler-rt22=22.1.0  # libFuzzer
  - python=3.11.17
  - ruff=0.16.9
  - mypy=2.3.0
  - py-rattler=0.26.0  # for mypy; scripts/environment.sh pins the same version
