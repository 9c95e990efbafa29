"""Test hosts: network namespaces on a bridge, each with its own host name, mounts and sshd.

The command is typed on `head`, which holds the bridges and is no client, so nothing touches this machine's network.
"""

import os
import subprocess
from pathlib import Path

from harness import wait_until_serving

CLIENTS = ["h1", "h2", "h3"]
# Names as sites have them. Neither "a" nor "b" resolves, and "worker" does.
OTHER_NAMES = {"h1": "a.site.test worker.1.test worker node_a", "h2": "b.site.test worker.2.test node_b"}
# Both ranges are reserved for benchmarks, and exist only inside the namespaces.
NETWORK, SECOND_NETWORK = "198.18.1", "198.18.0"


def sh(*words):
    return subprocess.run([str(word) for word in words], check=True, capture_output=True, text=True).stdout


def placement(result):
    hosts = result["feedbench"]["hosts"]
    per_host = ["host_cpu_count", "host_memory_GB", "potential_caching"]
    assert {result["num_hosts"], *(len(result[key]) for key in per_host)} == {len(hosts)}
    assert all(result["host_memory_GB"])
    return {host["hostname"]: host["ranks"] for host in hosts}


class Testbed:
    __test__ = False

    def __init__(self, folder):
        self.folder = Path(folder)
        self.holders = {}
        self.daemons = []

    def on(self, host):
        """Words to put in front of a command, which then runs on that host in the current folder."""
        # Entering a mount namespace leaves a chroot, unless its root is entered too.
        spaces = ["--net", "--uts", "--mount", "--root", "--wd"]
        return ["nsenter", "-t", str(self.holders[host].pid), *spaces, "env", "-C", os.getcwd()]

    def run(self, host, script):
        return sh(*self.on(host), "sh", "-ec", script)

    def start(self):
        names = "".join(f"{NETWORK}.{number} {name}\n" for number, name in enumerate(["head", *CLIENTS, "gone"], 1))
        names += "".join(f"{NETWORK}.{CLIENTS.index(host) + 2} {more}\n" for host, more in OTHER_NAMES.items())
        (self.folder / "hosts").write_text("127.0.0.1 localhost\n" + names)
        sh("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / "key")
        (self.folder / "ssh_config").write_text(
            f"IdentityFile {self.folder}/key\nStrictHostKeyChecking no\nUserKnownHostsFile /dev/null\nLogLevel ERROR\n"
            "KexAlgorithms curve25519-sha256\nSendEnv FEEDBENCH_TEST ASAN_OPTIONS\n"
        )
        (self.folder / "sshd_config").write_text(
            f"HostKey {self.folder}/key\nAuthorizedKeysFile {self.folder}/key.pub\nStrictModes no\nPidFile none\n"
            "UsePAM no\nAcceptEnv FEEDBENCH_TEST ASAN_OPTIONS\nSetEnv PATH=/usr/bin:/bin HOME=/nonexistent\n"
        )
        self.add_host("head")
        self.run("head", f"mount --bind {self.folder}/ssh_config /etc/ssh/ssh_config")
        for index, network in enumerate([SECOND_NETWORK, NETWORK]):
            self.run("head", f"ip link add br{index} up type bridge; ip addr add {network}.1/24 dev br{index}")
        for number, name in enumerate(CLIENTS, 2):
            self.add_host(name)
            for index, network in enumerate([SECOND_NETWORK, NETWORK]):
                peer = f"peer name eth{index} netns {self.holders[name].pid}"
                self.run("head", f"ip link add {name}-{index} up master br{index} type veth {peer}")
                self.run(name, f"ip addr add {network}.{number}/24 dev eth{index}; ip link set eth{index} up")
            self.run(name, "mount -t tmpfs none /run; mkdir /run/sshd")
            self.daemons.append(
                subprocess.Popen([*self.on(name), "/usr/sbin/sshd", "-D", "-f", self.folder / "sshd_config"])
            )
            wait_until_serving(lambda name=name: ":22" in self.run(name, "ss -ltn"), *self.daemons)

    def add_host(self, name):
        setup = (
            f"hostname {name}; ip link set lo up; mount --bind {self.folder}/hosts /etc/hosts; mount -t sysfs none /sys"
        )
        words = ["unshare", "--net", "--uts", "--mount", "sh", "-ec", f"{setup}; echo ready; exec cat"]
        # The namespaces last as long as this process, which ends with its input even if the tests are killed.
        self.holders[name] = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.holders[name].stdout.readline() == b"ready\n", f"cannot make the namespaces of {name}"

    def stop(self):
        for process in [*self.daemons, *self.holders.values()]:
            process.terminate()
            process.communicate()
