#!/bin/bash
# Runs pytest with these arguments on Windows' Python under Wine, with Muster installed in a venv.
# It needs micromamba, and Debian's wine, wine64 and binutils-mingw-w64-x86-64.
# Everything goes into the folder $WINDOWS; remove that after a change to constraints.txt.
set -euo pipefail
cd "$(dirname "$0")/.."
mkdir -p "${WINDOWS:=.tools/windows}"
here=$(realpath "$WINDOWS")
python=$here/python

export WINEPREFIX=$here/prefix WINEDEBUG=-all WINEPATH="Z:$python;Z:$python/Library/bin"
export WINEDLLOVERRIDES="ucrtbase=n,b;mscoree=;mshtml=;winedbg.exe="
export KMP_AFFINITY=disabled # torch's OpenMP would ask for NUMA nodes, which Wine 8 cannot list
unset PYTHONPATH PYTHONDONTWRITEBYTECODE MUSTER_HOME
# Under Wine, Python starts only if its standard streams are pipes.
windows() { : | wine "$@" 2>&1 | cat; }
trap 'wineserver --kill || true' EXIT # this prefix's alone

if [ ! -e "$here/ready" ]; then
    CONDA_OVERRIDE_WIN=10 micromamba create -q -y -p "$python" --platform win-64 \
        --override-channels -c conda-forge python=3.12
    rm -f "$python/DLLs/_wmi.pyd" # Wine lacks what it asks for, and Python does without it
    # pip would choose dependencies for this system, so the pins are taken as the whole list.
    grep -viE '^(muster|pyright|node|ruff|odfpy|autograd|lifelines)' constraints.txt >"$here/pins"
    pip install --quiet --no-compile --no-deps --only-binary=:all: --platform win_amd64 \
        --python-version 3.12 --target "$python/Lib/site-packages" \
        --requirement "$here/pins" colorama portalocker pywin32 setuptools
    # Wheels built with Rust take random bytes from a library that Wine 8 lacks.
    printf 'EXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >"$here/random.def"
    x86_64-w64-mingw32-ld --shared --entry 0 -o "$python/bcryptprimitives.dll" "$here/random.def"
    windows winecfg -v win10
    windows "$python/python.exe" -m venv --system-site-packages "Z:$here/venv"
    touch "$here/ready"
fi

rm -rf "$here/wheel" build
pip wheel --quiet --no-deps --wheel-dir "$here/wheel" .
windows "$here/venv/Scripts/python.exe" -m pip install --quiet --no-index --no-deps \
    --force-reinstall "Z:$(echo "$here"/wheel/*.whl)"
# Wine's desktop keeps the pipes of whichever process first needs it, so that must not be a test's.
windows "$here/venv/Scripts/python.exe" -c "import ctypes, pytest
ctypes.windll.user32.GetDesktopWindow()
raise SystemExit(pytest.main())" -q -p no:cacheprovider --timeout 0 "$@"
