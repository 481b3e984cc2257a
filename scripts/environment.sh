# Sourced by the entry scripts: creates a pinned environment and builds in it.
# Messages go to standard error, so that standard output belongs to wgops.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
prefix=${WGOPS_ENV:-$root/.env}

# create_environment SPEC PREFIX: does nothing while PREFIX still matches SPEC.
create_environment() {
  local spec=$1 target=$2 tool
  cmp -s "$spec" "$target/wgops-spec.yml" && return
  tool=$(command -v micromamba || command -v mamba || command -v conda) || {
    echo "wgops: set-up needs micromamba, mamba or conda on the PATH." \
      "Install micromamba (https://mamba.readthedocs.io) and run this again." >&2
    exit 2
  }
  if [ -e "$target" ] && [ ! -d "$target/conda-meta" ] && ! rmdir "$target"; then
    echo "wgops: $target exists and is no conda environment. Move it away and run this again." >&2
    exit 2
  fi
  echo "wgops: creating the environment in $target" >&2
  rm -rf "$target"
  "$tool" env create --yes --prefix "$target" --file "$spec" >&2 </dev/null || exit 2
  cp "$spec" "$target/wgops-spec.yml"
}

use_environment() {
  mkdir -p "$root/build"
  (flock 9 && create_environment "$root/environment.yml" "$prefix") 9>"$root/build/lock" || exit 2
  export PATH="$prefix/bin:$PATH"
  # Added to the system's drivers, so that a real GPU still comes first.
  local drivers=("$prefix"/share/vulkan/icd.d/lvp_icd.*.json)
  export VK_ADD_DRIVER_FILES="${drivers[0]}${VK_ADD_DRIVER_FILES:+:$VK_ADD_DRIVER_FILES}"
}

# build PRESET TARGET...: silent when there is nothing to do.
build() {
  local preset=$1 folder=$root/build/$1
  shift
  (
    flock 9
    if [ ! -f "$folder/build.ninja" ] || [ "$prefix/wgops-spec.yml" -nt "$folder/CMakeCache.txt" ]; then
      echo "wgops: configuring $folder" >&2
      # By its full name, so that CMake takes the environment's archiver too.
      local compiler=("$prefix"/bin/*-conda-linux-gnu-g++)
      cmake --fresh -S "$root" --preset "$preset" -DCMAKE_PREFIX_PATH="$prefix" \
        -DCMAKE_CXX_COMPILER="${compiler[0]}" -DWGOPS_WERROR="${CI:-OFF}" >&2 || exit
    fi
    ninja -C "$folder" -j "$(nproc)" "$@" </dev/null |
      { grep --line-buffered -vE '^ninja: (Entering|no work)|Re-checking globbed' >&2 || true; }
    exit "${PIPESTATUS[0]}"
  ) 9>"$root/build/lock" || exit 2
}
