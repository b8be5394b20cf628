"""Find CmdStan and a compiler, or install them from conda-forge into the user's cache."""

import asyncio
import os
import re
import shutil
import stat
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from pyorch.errors import ComputationError, InputError
from pyorch.progress import Progress

PINNED = "2.39.0"
OLDEST = (2, 37)
SPARE_ROOT = Path("/var/tmp")


@dataclass(frozen=True)
class Toolchain:
    """A CmdStan installation, and the environment in which it builds and runs models."""

    home: Path
    version: str
    environment: dict[str, str]
    vector_flags: str = ""

    @property
    def stanc(self) -> Path:
        return self.home / "bin" / "stanc"

    @property
    def identity(self) -> list[str]:
        """Everything about it that an executable depends on."""
        local = self.home / "make" / "local"
        options = local.read_text() if local.exists() else ""
        flags = [self.environment.get(name, "") for name in ("CXX", "CXXFLAGS", "LDFLAGS")]
        return [str(self.home), self.version, options, *flags, self.vector_flags]


def cache_folder() -> Path:
    chosen = os.environ.get("PYORCH_CACHE")
    folder = Path(chosen or user_cache_path("pyorch")).expanduser().resolve()
    if re.search(r"\s", str(folder)):
        if not chosen and (spare := _spare_cache()):
            return spare
        raise InputError(
            f'CmdStan cannot build under "{folder}", because the path has a space. '
            "Set PYORCH_CACHE to a folder whose path has none."
        )
    return folder


def _spare_cache() -> Path | None:
    """For a home folder with a space. It holds programs, so it must be the user's alone."""
    folder = SPARE_ROOT / f"pyorch-{os.getuid()}"
    try:
        folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
    except OSError:
        return None
    private = stat.S_ISDIR(found.st_mode) and not found.st_mode & 0o077
    return folder if private and found.st_uid == os.getuid() else None


def find_toolchain(progress: Progress) -> Toolchain:
    """The user's CmdStan if it works, or else pyorch's own, installed on first use."""
    if chosen := os.environ.get("CMDSTAN"):
        if toolchain := inspect(Path(chosen)):
            return toolchain
        progress.say(
            f"Ignoring CMDSTAN={chosen}: it is not a built CmdStan {OLDEST[0]}.{OLDEST[1]} or "
            "newer with make and a C++ compiler."
        )
    for home in sorted(Path.home().glob(".cmdstan/cmdstan-*"), reverse=True):
        if toolchain := inspect(home):
            return toolchain
    return _own_toolchain(progress)


def inspect(home: Path) -> Toolchain | None:
    """The toolchain at `home`, if it has all that a build needs."""
    home = home.resolve()
    if not (home / "makefile").is_file() or not os.access(home / "bin" / "stanc", os.X_OK):
        return None
    found = re.search(r"CMDSTAN_VERSION := ((\d+)\.(\d+)\S*)", (home / "makefile").read_text())
    if not found or (int(found[2]), int(found[3])) < OLDEST or re.search(r"\s", str(home)):
        return None

    environment = {
        name: value
        for name, value in os.environ.items()
        if name not in ("MAKEFLAGS", "MAKELEVEL", "MFLAGS", "STANCFLAGS")
    }
    # A conda CmdStan sits beside the compiler that built its libraries, and needs that one.
    if compilers := sorted(home.parent.glob("*-conda-*-c++")) + sorted(
        home.parent.glob("*-apple-*-clang++")
    ):
        environment["PATH"] = f"{home.parent}{os.pathsep}{environment.get('PATH', '')}"
        environment["CXX"] = compilers[0].name
    programs = ["make", (environment.get("CXX") or "g++").split()[0]]
    if not all(shutil.which(program, path=environment.get("PATH")) for program in programs):
        return None
    return Toolchain(home, found[1], environment, _vector_flags())


def _vector_flags() -> str:
    """AVX2 and no later set, since the nodes of a cluster seldom all have more."""
    processor = Path("/proc/cpuinfo")
    if os.environ.get("PYORCH_PORTABLE", "0") not in ("", "0") or not processor.exists():
        return ""
    return "-mavx2 -mfma" if {"avx2", "fma"} <= set(processor.read_text().split()) else ""


def _own_toolchain(progress: Progress) -> Toolchain:
    cache = cache_folder()
    prefix = cache / f"cmdstan-{PINNED}"
    home, finished = prefix / "bin" / "cmdstan", prefix / "installed"
    if finished.exists() and (toolchain := inspect(home)):
        return toolchain
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(cache / "toolchain.lock"):
        if not (finished.exists() and inspect(home)):
            progress.say(
                f"Downloading CmdStan {PINNED} and a C++ compiler from conda-forge "
                f"(about 210 MB) into {cache}. This happens once."
            )
            shutil.rmtree(prefix, ignore_errors=True)
            with progress.bar("Installing CmdStan"):
                _install(prefix, cache / "downloads")
            finished.touch()
    if toolchain := inspect(home):
        return toolchain
    raise ComputationError(
        f"The CmdStan installed in {prefix} does not work on this machine. "
        "Install CmdStan yourself, and set CMDSTAN to its folder."
    )


def _install(prefix: Path, downloads: Path) -> None:
    from concurrent.futures import ThreadPoolExecutor

    import rattler

    async def install() -> None:
        packages = await rattler.solve(
            ["conda-forge"],
            [f"cmdstan=={PINNED}"],
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(packages, prefix, cache_dir=downloads, show_progress=False)

    try:
        # A thread of its own, because a notebook's main thread already runs an event loop.
        with ThreadPoolExecutor(1) as pool:
            pool.submit(asyncio.run, install()).result()
    except Exception as error:
        raise ComputationError(
            f"Could not install CmdStan from conda-forge: {error}\n"
            "Check the network and run `pyorch setup`, or set CMDSTAN to a CmdStan of your own."
        ) from error
    shutil.rmtree(downloads, ignore_errors=True)
