"""Makes the archive that needs nothing of a host but glibc 2.28, and prints its path.

Usage: portable.py BUILD CONDA OUTPUT, with the programs of the conda environment CONDA on PATH

    bin/                 the two programs
    lib/feedbench/       every library but glibc, which each file finds through an RPATH relative to itself
    lib/feedbench/mpi/   Open MPI's programs, messages and settings

Open MPI puts its own lib/ on the ranks' LD_LIBRARY_PATH. That folder has no library, so hook scripts get none of ours.
"""

import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

NEWEST_GLIBC = (2, 28)
GLIBC_LIBRARY = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|resolv|util))\.so\..*")
# conda writes its own folder into the files that it installs. On another host that may be anybody's.
NO_FOLDER = b"/nonexistent"

# By their paths in the conda environment, and then below lib/feedbench/mpi.
MPI_FILES = {
    "bin/mpirun": "libexec/mpirun",
    "bin/prte": "bin/prterun",
    "bin/prted": "bin/prted",
    "lib/pmix/pmix_mca_pcompress_zlib.so": "lib/pmix/pmix_mca_pcompress_zlib.so",
}
MPI_MESSAGES = ["share/openmpi", "share/pmix", "share/prte"]

MPI_LAUNCHER = """\
#!/bin/sh
# Open MPI's launcher, told where its files have been unpacked.
folder=$(dirname "$(dirname "$(readlink -f "$0")")")
export OPAL_PREFIX="$folder" PRTE_PREFIX="$folder" PMIX_PREFIX="$folder"
exec "$folder/libexec/mpirun" "$@"
"""
MPI_SETTINGS = """\
# The ranks exchange a few bytes a step, for which shared memory and TCP are enough.
pml = ob1
btl = self,sm,tcp
osc = sm
coll = ^ucc
"""
PMIX_SETTINGS = """\
# The other store must be mapped at one address in all ranks, which sometimes fails.
gds = hash
"""


def output_of(*words: str | Path) -> str:
    return subprocess.run(words, check=True, stdout=subprocess.PIPE, text=True).stdout


class Archive:
    """The files of the archive, in a folder."""

    def __init__(self, top: Path, conda: Path) -> None:
        self.top = top
        self.conda = conda
        self.libraries = top / "lib" / "feedbench"
        self.binaries: list[Path] = []
        self.taken_from_conda: set[str] = set()

    def add_programs(self, build: Path) -> None:
        output_of("cmake", "--install", build, "--prefix", self.top)
        for program in sorted((self.top / "bin").iterdir()):
            self.adopt(program)
        # It runs in a user's job, and must need none of the archive's libraries.
        preloaded = self.libraries / "libfeedbench-record.so"
        output_of("patchelf", "--remove-rpath", preloaded)
        self.forget_conda_folder(preloaded)
        self.binaries.append(preloaded)

    def add_mpi(self) -> None:
        mpi = self.libraries / "mpi"
        for source, target in MPI_FILES.items():
            self.copy_binary(self.conda / source, mpi / target)
        for folder in MPI_MESSAGES:
            (mpi / folder).mkdir(parents=True)
            for messages in (self.conda / folder).glob("help-*.txt"):
                shutil.copyfile(messages, mpi / folder / messages.name)
        for name in ("mpiexec", "mpirun"):
            (mpi / "bin" / name).write_text(MPI_LAUNCHER)
            (mpi / "bin" / name).chmod(0o755)
        (mpi / "etc").mkdir()
        (mpi / "etc" / "openmpi-mca-params.conf").write_text(MPI_SETTINGS)
        (mpi / "etc" / "pmix-mca-params.conf").write_text(PMIX_SETTINGS)

    def copy_binary(self, source: Path, target: Path) -> None:
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
        target.chmod(0o755)
        # The libraries' debugging information is most of their size.
        output_of(f"{platform.machine()}-conda-linux-gnu-strip", "--strip-debug", target)
        self.taken_from_conda.add(str(source.resolve().relative_to(self.conda.resolve())))
        self.adopt(target)

    def adopt(self, binary: Path) -> None:
        """Adds the libraries that a file of the archive needs, and has it look for them only there."""
        self.binaries.append(binary)
        # Unlike a RUNPATH, an RPATH comes before LD_LIBRARY_PATH, where a site may have another libmpi.
        rpath = "$ORIGIN/" + os.path.relpath(self.libraries, binary.parent)
        output_of("patchelf", "--force-rpath", "--set-rpath", rpath, binary)
        self.forget_conda_folder(binary)
        for name in output_of("patchelf", "--print-needed", binary).split():
            if not GLIBC_LIBRARY.fullmatch(name) and not (self.libraries / name).exists():
                self.copy_binary(self.conda / "lib" / name, self.libraries / name)

    def forget_conda_folder(self, binary: Path) -> None:
        # The replacement must be as long as the original, and slashes can be repeated in a path.
        folder = os.fsencode(self.conda)
        binary.write_bytes(binary.read_bytes().replace(folder, NO_FOLDER.ljust(len(folder), b"/")))

    def add_licences(self) -> None:
        """Lists the packages from which files were taken, and copies their licences."""
        folder = self.top / "share" / "doc" / "feedbench" / "libraries"
        lines = ["These are conda-forge's builds, whose recipes name their sources.\n"]
        for record in sorted((self.conda / "conda-meta").glob("*.json")):
            package = json.loads(record.read_text())
            if self.taken_from_conda.isdisjoint(package["files"]):
                continue
            lines.append(f"{package['name']} {package['version']} ({package['build']}): {package['license']}")
            unpacked = Path(package["extracted_package_dir"])
            if not unpacked.is_dir():
                sys.exit(f"The licences in {unpacked} have gone. Delete {self.conda}, and repeat the command")
            licences = unpacked / "info" / "licenses"
            if licences.is_dir():
                shutil.copytree(licences, folder / package["name"])
        (folder / "VERSIONS").write_text("\n".join(lines) + "\n")

    def check_glibc(self) -> None:
        for binary in self.binaries:
            headers = output_of(f"{platform.machine()}-conda-linux-gnu-objdump", "--private-headers", binary)
            for major, minor in re.findall(r" GLIBC_(\d+)\.(\d+)", headers):
                if (int(major), int(minor)) > NEWEST_GLIBC:
                    sys.exit(
                        f"{binary.name} needs glibc {major}.{minor}, which RHEL 8 lacks. Choose an older build of it"
                    )


def main(build: Path, conda: Path, output: Path) -> None:
    version = output_of(build / "bin" / "feedbench", "--version").split()[1]
    name = f"feedbench-{version}-portable-linux-{platform.machine()}"
    output.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=output) as scratch:
        archive = Archive(Path(scratch, name), conda)
        archive.add_programs(build)
        archive.add_mpi()
        archive.add_licences()
        archive.check_glibc()
        packed = Path(scratch, f"{name}.tar.gz")
        output_of("tar", "--owner=0", "--group=0", "--mode=a+rX", "-czf", packed, "-C", scratch, name)
        print(packed.replace(output / packed.name))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
