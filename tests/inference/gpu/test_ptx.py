"""The kernels through Triton's compiler, down to a GPU's own code. It comes last here, and has run beside the rest."""


def test_the_kernels_compile_for_a_consumer_gpu_and_fit_its_shared_memory(compiler):
    """The interpreter accepts much that the compiler refuses."""
    report, errors = compiler.communicate(timeout=300)
    assert compiler.returncode == 0, report + errors
    assert all(f"sm_89 {name}" in report for name in ("attend", "merge", "compress", "choose", "multiply", "place"))
