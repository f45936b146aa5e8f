"""The wheel's build hook: compiles the Rust parts for an old glibc, and says where each file goes."""

import os
import platform
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

GLIBC = "2.28"
LIBRARY = "libvramscope_stream.so"
COMPLETIONS = {
    "bash": "share/bash-completion/completions/vramscope",
    "fish": "share/fish/vendor_completions.d/vramscope.fish",
    "zsh": "share/zsh/site-functions/_vramscope",
}


class NativeParts(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if sys.platform != "linux":
            raise RuntimeError("the wheel is for Linux; elsewhere, use `cargo install --locked --path crates/cli`")
        root = Path(self.root)
        work = (root / os.environ.get("CARGO_TARGET_DIR", "target") / "wheel").resolve()
        built = compile_for_old_glibc(root, work)

        prefix = work / "prefix"
        shutil.rmtree(prefix, ignore_errors=True)
        write_documentation(built / "vramscope", prefix)
        # C programs find the library under the prefix. Python finds its own copy beside the module.
        for folder, file in [
            ("include", root / "crates/stream-c/include/vramscope_stream.h"),
            ("lib", built / LIBRARY),
        ]:
            (prefix / folder).mkdir()
            shutil.copy(file, prefix / folder)

        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-manylinux_{GLIBC.replace('.', '_')}_{platform.machine()}"
        build_data["force_include"][str(built / LIBRARY)] = f"vramscope_stream/{LIBRARY}"
        build_data["shared_scripts"][str(built / "vramscope")] = "vramscope"
        build_data["shared_data"].update({str(folder): folder.name for folder in sorted(prefix.iterdir())})


def compile_for_old_glibc(root: Path, work: Path) -> Path:
    """Returns the folder of the results. The hook's own Cargo inherits the linker and the flags."""
    target = f"{platform.machine()}-unknown-linux-gnu"
    # Panic messages name source files. A later rule wins over an earlier one.
    names = {
        Path(subprocess.check_output(["rustc", "--print", "sysroot"], cwd=root, text=True).strip()): "rust",
        Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo")): "cargo",
        root: "vramscope",
        work: "build",
    }
    flags = shlex.split(os.environ.get("RUSTFLAGS", ""))
    flags += [f"--remap-path-prefix={path}={name}" for path, name in names.items()]
    environment = os.environ | {
        "CARGO_ENCODED_RUSTFLAGS": "\x1f".join(flags),
        "CARGO_ZIGBUILD_PYTHON_PATH": sys.executable,
        "CARGO_ZIGBUILD_CACHE_DIR": str(work / "linker"),
    }
    command = ["cargo-zigbuild", "zigbuild", "--release", "--locked", "--target", f"{target}.{GLIBC}"]
    command += ["--target-dir", str(work), "--package", "vramscope", "--package", "vramscope-stream-c"]
    subprocess.run(command, cwd=root, env=environment, check=True)
    return work / target / "release"


def write_documentation(binary: Path, prefix: Path) -> None:
    subprocess.run([binary, "manual", "--output", prefix / "share/man/man1"], check=True)
    for shell, place in COMPLETIONS.items():
        (prefix / place).parent.mkdir(parents=True)
        (prefix / place).write_bytes(subprocess.check_output([binary, "completions", shell]))
