"""Adds the core as a C module. If it cannot be compiled, the package installs without it.

A checkout compiles the extension's own src/core. An sdist gets a copy of that, in `bundled`.
"""

import shutil
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.sdist import sdist

BUNDLED = Path("bundled")
if BUNDLED.is_dir():
    SOURCE, UNICODE_LICENSE = BUNDLED, BUNDLED / "UNICODE-LICENSE"
else:
    CHECKOUT = Path("../..").resolve()
    SOURCE, UNICODE_LICENSE = CHECKOUT / "src", CHECKOUT / "scripts/unicode/LICENSE"


def core_files(pattern: str) -> list[str]:
    return sorted(map(str, (SOURCE / "core").rglob(pattern)))


def find_xxhash() -> Path | None:
    """Returns the one header that the core needs beyond the C library's."""
    prefixes = [sys.prefix, "/usr/local", "/opt/homebrew", "/usr"]
    for folder in [BUNDLED, *(Path(prefix, "include") for prefix in prefixes)]:
        if (folder / "xxhash.h").is_file():
            return folder / "xxhash.h"
    return None


class BuildCore(build_ext):
    def build_extension(self, extension: Extension) -> None:
        # Not in the Extension from the start, as setuptools refuses to list files outside here.
        extension.sources += core_files("*.c")
        extension.depends += core_files("*.h")
        super().build_extension(extension)

        # Both are compiled in, and their licences ask that their notices go along.
        module = Path(self.get_ext_fullpath(extension.name))
        shutil.copyfile(UNICODE_LICENSE, module.with_name("UNICODE-LICENSE"))
        if header := find_xxhash():
            notice, end, _ = header.read_bytes().partition(b"*/")
            module.with_name("XXHASH-LICENSE").write_bytes(notice + end + b"\n")


class BundleCore(sdist):
    def make_release_tree(self, base_dir: str, files: list[str]) -> None:
        if (header := find_xxhash()) is None:
            raise SystemExit("an sdist needs xxhash.h, which Debian has in libxxhash-dev")
        super().make_release_tree(base_dir, files)
        bundled = base_dir / BUNDLED
        for path in core_files("*.[ch]"):
            copy = bundled / Path(path).relative_to(SOURCE)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)
        shutil.copyfile(header, bundled / "xxhash.h")
        shutil.copyfile(UNICODE_LICENSE, bundled / "UNICODE-LICENSE")


CORE = Extension(
    "namecheck._core",
    ["src/namecheck/_core.c"],
    include_dirs=[str(SOURCE)],
    libraries=["m"],
    extra_compile_args=["-O2", "-g0", "-fvisibility=hidden"],
    optional=True,
)

setup(ext_modules=[CORE], cmdclass={"build_ext": BuildCore, "sdist": BundleCore})
