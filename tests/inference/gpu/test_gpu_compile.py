from pathlib import Path

BENCHMARKS = Path(__file__).parents[3] / "benchmarks"


def test_the_kernels_compile_for_a_consumer_gpu_and_fit_its_shared_memory(python):
    """The interpreter accepts much that the compiler refuses. Triton keeps what it compiles, so reruns are quick."""
    report = python(BENCHMARKS / "gpu_compile.py", "--quick", "--targets", "89", TRITON_INTERPRET="0")()
    assert all(f"sm_89 {name}" in report for name in ("attend", "merge", "compress", "choose", "multiply", "place"))
