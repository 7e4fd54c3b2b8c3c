"""Finds out whether compiled code can use the CPU's fused multiply-add (FMA).

The physics and the policies round `a * b + c` once. Without the instruction, LLVM calls the C
library for each lane of each such sum, which gives the same bits far more slowly.
"""

import functools

from llvmlite import binding as llvm

from evergym.compiled.numba_internals import target_cpu

_ONE_FMA = """
declare float @llvm.fma.f32(float, float, float)
define float @probe(float %a, float %b, float %c) {
  %sum = call float @llvm.fma.f32(float %a, float %b, float %c)
  ret float %sum
}
"""


@functools.cache
def has_fma(triple: str, cpu_name: str, features: str) -> bool:
    """Return whether LLVM compiles an FMA to one instruction for this CPU."""
    if "+fma" in features.split(","):
        return True
    # A CPU's name can imply the feature, and other architectures always have it.
    machine = llvm.Target.from_triple(triple).create_target_machine(cpu_name, features)
    return "fmaf" not in machine.emit_assembly(llvm.parse_assembly(_ONE_FMA))


def missing_fma_notice() -> str | None:
    """Return what to tell the user if the code is compiled without FMA, or else None."""
    triple, cpu_name, features = target_cpu()
    if has_fma(triple, cpu_name, features):
        return None
    if has_fma(triple, llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()):
        cause = "Numba's settings turn off this CPU's FMA instructions"
        cure = "Unset NUMBA_CPU_NAME and NUMBA_CPU_FEATURES."
    else:
        cause = "this CPU has no FMA instructions"
        cure = (
            "In a virtual machine, pass the host's CPU type through; under emulation, use a native "
            'Python; or give the walker engine="box2d".'
        )
    return (
        f"{cause}, so compiled code is slow (the walker by about 40 times), "
        f"though its results are the same. {cure}"
    )
