#!/bin/bash
# Runs pytest with these arguments on Debian's arm64 Python under qemu, with aarch64 wheels.
# It needs Debian 12 and its qemu-user.
# Everything goes into the folder $ARM; remove that after a change to constraints.txt.
set -euo pipefail
cd "$(dirname "$0")/.."
mkdir -p "${ARM:=.tools/arm}"
here=$(realpath "$ARM")

if [ ! -e "$here/ready" ]; then
    # With lists of its own, apt leaves this system as it is.
    mkdir -p "$here"/apt/{lists,archives}/partial
    touch "$here/apt/status"
    apt=(apt-get -qq -y -o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o Dir::State="$here/apt" -o Dir::State::status="$here/apt/status" -o Dir::Cache="$here/apt")
    "${apt[@]}" update
    "${apt[@]}" install --download-only --no-install-recommends python3 libstdc++6 libgomp1
    for package in "$here"/apt/archives/*.deb; do dpkg --extract "$package" "$here/root"; done
    # pip would choose dependencies for this system, so the pins are taken as the whole list.
    # Newer builds of torch for Arm need CUDA's libraries.
    grep -viE '^(muster|pyright|node|ruff|odfpy|autograd|lifelines|torch)' constraints.txt >"$here/pins"
    pip install --quiet --no-compile --no-deps --only-binary=:all: --python-version 3.11 \
        --platform=manylinux{2014,_2_24,_2_26,_2_27,_2_28}_aarch64 \
        --target "$here/packages" --requirement "$here/pins" torch==2.9.1
    touch "$here/ready"
fi

mkdir -p "$here/packages/muster"
ln -sfn -t "$here/packages/muster" "$PWD"/{cli,scheduler,shared,workers}
export PYTHONPATH=$here/packages QEMU_LD_PREFIX=$here/root NUMBA_CACHE_DIR=$here/kernels
# This processor has the vectors of Apple's: NEON, and no SVE.
exec qemu-aarch64 -cpu neoverse-n1 "$here/root/usr/bin/python3.11" \
    -m pytest -q -p no:cacheprovider --timeout 0 "$@"
