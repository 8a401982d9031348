"""Builds the stand-ins for NVIDIA's libraries in tests/cuda, against NVIDIA's own headers."""

import re
import sysconfig
from pathlib import Path

from harness import ROOT, call

SOURCES = ROOT / "tests" / "cuda"
NVIDIA = ROOT / ".cache" / "nvidia" / "nvidia"  # tools/test installs it.
REAL_CUPTI = NVIDIA / "cu13" / "lib" / "libcupti.so.13"
PYTORCH_CUDA = Path(sysconfig.get_path("purelib")) / "nvidia" / "cu13"


def compile_cc(*arguments, includes=(NVIDIA / "cu13" / "include",)):
    folders = [f"-isystem{folder}" for folder in includes]
    done = call("g++", "-std=c++20", *folders, *arguments)
    assert done.returncode == 0, done.stderr


def build(folder):
    name = REAL_CUPTI.name
    # PyTorch links against libcupti, so all its other functions must be there too.
    exported = call("nm", "-D", "--defined-only", PYTORCH_CUDA / "lib" / name).stdout
    functions = sorted(set(re.findall(r" T (cupti\w+)", exported)))
    stubs = [f'extern "C" [[gnu::weak]] int {f}() {{ return 27; }}' for f in functions]
    (folder / "unsupported.cc").write_text("\n".join(stubs))
    (folder / "version.lds").write_text(f"{name} {{ global: *; }};")
    compile_cc(
        *("-shared", "-fPIC", f"-Wl,-soname,{name}"),
        f"-Wl,--version-script={folder / 'version.lds'}",
        *(SOURCES / "fake_cuda.cc", folder / "unsupported.cc", "-o", folder / name),
    )
    compile_cc("-shared", "-fPIC", SOURCES / "fake_nvml.cc", "-o", folder / "libnvidia-ml.so.1")
    compile_cc(SOURCES / "native_job.cc", folder / name, "-o", folder / "native_job")
