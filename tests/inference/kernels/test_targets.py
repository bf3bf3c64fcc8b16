from pathlib import Path

import pytest
from numba.core.codegen import get_host_cpu_features

from cortex.inference.kernels.target import TARGET

HOST = {*get_host_cpu_features().split(","), *["+dotprod"] * bool(TARGET.neon)}
CPUS = {
    "avx512-vnni": ("x86-64-v4", "+avx2,+avx512vnni"),
    "avx-vnni": ("x86-64-v3", "+avx2,+avxvnni"),
    "avx2": ("x86-64-v3", "+avx2"),
    "neon-dotprod": ("generic", "+dotprod"),
    "portable": ("generic", ""),
}


# These tests have already run on this process's own target.
@pytest.mark.parametrize("target", [name for name in CPUS if name != TARGET.name])
def test_the_arithmetic_holds_on(target, python):
    cpu, features = CPUS[target]
    if not set(filter(None, features.split(","))) <= HOST:
        pytest.skip(f"this processor cannot execute {target}")
    tests = [Path(__file__).with_name(name) for name in ("test_arithmetic.py", "test_turboquant.py")]
    variables = {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features, "EXPECTED_TARGET": target}
    assert " passed" in python("-m", "pytest", "-q", "-p", "no:cacheprovider", *tests, **variables)()
