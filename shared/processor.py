"""The processor that Numba compiles for."""

from numba.core import codegen, config

_CHOSEN: str | None = vars(config)["CPU_FEATURES"]
# Numba keys its cache by the same string, so code for one processor is never loaded on another.
_FEATURES = codegen.get_host_cpu_features() if _CHOSEN is None else _CHOSEN
AVX2 = "+avx2" in _FEATURES
AVX512 = "+avx512f" in _FEATURES
WIDE_BIT_COUNTS = "+avx512bitalg" in _FEATURES
