"""Runs clang-tidy on all C++ that Bazel builds, skipping files that passed just as they are."""

import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

CLANG_TIDY = "clang-tidy-19"
CONFIG = Path(".clang-tidy").resolve()
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "stepscope-tidy")
GCC_ONLY = {"-fno-canonical-system-headers", "-Wno-restrict", "-Wno-free-nonheap-object"}


def output_of(*command: str, cwd: Path | None = None) -> bytes:
    return subprocess.run(command, cwd=cwd, check=True, capture_output=True).stdout


@dataclass(frozen=True)
class Unit:
    source: str
    flags: tuple[str, ...]


def units() -> list[Unit]:
    query = output_of("bazel", "aquery", "--output=jsonproto", "mnemonic(CppCompile, //...)")
    found = {}
    for action in json.loads(query)["actions"]:
        words = action["arguments"][1:]
        source = words[words.index("-c") + 1]
        for option in ("-c", "-o", "-MF"):
            del words[words.index(option) : words.index(option) + 2]
        flags = [w for w in words if w not in GCC_ONLY and not w.startswith(("-MD", "-frandom"))]
        if not source.endswith(".pb.cc"):
            found[source] = Unit(source, tuple(flags))
    return list(found.values())


def check(unit: Unit, root: Path, settings: bytes) -> bool:
    # With comments and macros kept, this is all that clang-tidy can see.
    text = output_of("g++", *unit.flags, "-E", "-C", "-dD", unit.source, cwd=root)
    stamp = PASSED / hashlib.sha256(settings + text).hexdigest()
    if stamp.exists():
        return True
    command = [CLANG_TIDY, "--quiet", f"--config-file={CONFIG}", unit.source, "--", *unit.flags]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)
    if done.returncode == 0:
        stamp.touch()
    else:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def main() -> None:
    PASSED.mkdir(parents=True, exist_ok=True)
    root = Path(output_of("bazel", "info", "execution_root").decode().strip())
    settings = CONFIG.read_bytes() + output_of(CLANG_TIDY, "--version")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(lambda unit: check(unit, root, settings), units()))
    print(f"clang-tidy: {results.count(False)} of {len(results)} files have findings")
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
