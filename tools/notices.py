"""The copyright notices of all that is linked or bundled into the wheel, as they were installed."""

from pathlib import Path

# With gRPC's come those of upb and address_sorting.
DEBIAN_PACKAGES = [
    "libabsl-dev",
    "libc-ares-dev",
    "libcli11-dev",
    "libevent-dev",
    "libgrpc-dev",
    "libprotobuf-dev",
    "libre2-dev",
    "libssl-dev",
    "libstdc++6",
    "libzstd-dev",
    "rapidjson-dev",
    "zlib1g-dev",
]
NPM_PACKAGES = ["preact", "uplot"]


def notices(node_modules: Path) -> str:
    files = {name: Path("/usr/share/doc", name, "copyright") for name in DEBIAN_PACKAGES}
    files |= {name: node_modules / name / "LICENSE" for name in NPM_PACKAGES}
    parts = ["stepscope contains these libraries, each under its own terms.\n"]
    for name, file in files.items():
        # A build for one's own use need not be on Debian.
        text = file.read_text() if file.exists() else "Its notice was not on the builder's machine."
        parts.append(f"{'=' * 80}\n{name}\n{'=' * 80}\n\n{text}")
    return "\n".join(parts)
