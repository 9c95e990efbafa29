"""Root file systems, and the portable archive to put in them."""

import fcntl
import subprocess

from harness import CACHE, PORTABLE


def unpack_archive(folder):
    """Returns the folder that the archive makes."""
    subprocess.run(["tar", "-xzf", PORTABLE, "-C", folder], check=True)
    (unpacked,) = folder.iterdir()
    return unpacked


def copy_of_debian(folder):
    """Makes the least Debian 12 there. The first call fetches its packages, and keeps the result in the cache."""
    kept, unfinished = CACHE / "debian-root", CACHE / "debian-root.unfinished"
    with (CACHE / "debian-root.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not kept.exists():
            # In a namespace of its own, its mounts end with it.
            subprocess.run(
                ["unshare", "--mount", "debootstrap", "--variant=minbase", "bookworm", unfinished], check=True
            )
            unfinished.rename(kept)
    folder.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cp", "-a", kept, folder], check=True)
    return folder
