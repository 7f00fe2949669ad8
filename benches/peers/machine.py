"""The conditions of a run: how to impose them on the peers, and how to describe them."""

import os
import platform
import subprocess
import sys
from dataclasses import dataclass
from datetime import date
from importlib import metadata
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]

HELD_TO_AVX2 = {
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
}
PACKAGES = [
    "numpy",
    "scipy",
    "torch",
    "jax",
    "scikit-learn",
    "scikit-learn-intelex",
    "glum",
    "pandas",
    "polars",
    "pyarrow",
    "monolayer",
]


@dataclass(frozen=True)
class Run:
    isa: str
    threads: int
    mode: str

    @property
    def is_held(self) -> bool:
        return self.isa != best_isa()

    def impose(self) -> None:
        """Must come before any peer is imported, since they read these settings once."""
        for name in list(os.environ):
            if name.startswith(("OPENBLAS_", "OMP_", "MKL_", "XLA_")):
                del os.environ[name]
        os.environ.update(JAX_PLATFORMS="cpu", JAX_ENABLE_X64="1", OMP_NUM_THREADS=str(self.threads))
        if self.is_held:
            os.environ.update(HELD_TO_AVX2)
        # JAX has no setting for its threads: it starts one for each core that it may use.
        os.sched_setaffinity(0, cores()[: self.threads])

    def describe(self) -> dict[str, Any]:
        from threadpoolctl import threadpool_info

        blas = {
            f"{lib['internal_api']} {lib['version']} {lib.get('architecture')}"
            for lib in threadpool_info()
            if lib["user_api"] == "blas"
        }
        installed = {package.name.lower(): package.version for package in metadata.distributions()}
        return {
            "date": date.today().isoformat(),
            "commit": os.environ.get("MONOLAYER_COMMIT") or commit(),
            "rustc": os.environ.get("MONOLAYER_RUSTC") or output("rustc", "--version"),
            "cpu": cpu_name(),
            "cores": os.cpu_count(),
            "system": f"{platform.system()} {platform.machine()}",
            "python": platform.python_version(),
            "packages": {name: installed[name] for name in PACKAGES if name in installed},
            "blas": sorted(blas),
            "torch": sys.modules["torch"].backends.cpu.get_cpu_capability()
            if "torch" in sys.modules
            else None,
            **vars(self),
        }


def output(*command: str) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def commit() -> str:
    """Results and docs change during a run, and change no measurement."""
    changes = output("git", "status", "--porcelain", "--", ":!results", ":!*.md")
    return output("git", "rev-parse", "--short", "HEAD") + " with changes" * bool(changes)


def cores() -> list[int]:
    """The cores that this process may use, second hardware threads last."""

    def is_second(core: int) -> bool:
        siblings = Path(f"/sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list")
        return siblings.exists() and int(siblings.read_text().replace("-", ",").split(",")[0]) != core

    return sorted(os.sched_getaffinity(0), key=lambda core: (is_second(core), core))


def cpu_facts() -> dict[str, str]:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}


def cpu_name() -> str:
    facts = cpu_facts()
    if "model name" not in facts:
        return platform.machine()
    return f"{facts['model name']} (family {facts['cpu family']}, model {facts['model']})"


def best_isa() -> str:
    if platform.machine() == "aarch64":
        return "neon"
    # Monolayer's AVX-512 kernel asks for the extensions of Ice Lake.
    return "avx512" if "avx512_vbmi2" in cpu_facts()["flags"].split() else "avx2"
