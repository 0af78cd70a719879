"""Hosts with a veth link each to one bridge, and the launchers that start ranks on them."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

HOSTS = ("host0", "host1", "host2")
TCP_RETRIES, TCP_PATIENCE = 5, 13  # And the seconds that they take, on the launcher's host.
REMOTE_SHELL = str(Path(__file__).with_name("remote_shell"))


def ip(words):
    return subprocess.run(["ip", *words.split()], check=True, stdout=subprocess.PIPE).stdout


def build(scratch):
    # Anywhere else, the mounts and links below would change the machine itself.
    assert os.getpid() == 1, "run these checks with `make cluster-check`"
    addresses = {host: f"10.0.0.{number}" for number, host in enumerate(HOSTS, 1)}
    names = scratch / "hosts"
    names.write_text("127.0.0.1 localhost\n" + "".join(f"{a} {h}\n" for h, a in addresses.items()))
    subprocess.run(["mount", "--bind", names, "/etc/hosts"], check=True)
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", "/run"], check=True)
    ip("link add name switch up type bridge")
    for host, address in addresses.items():
        ip(f"netns add {host}")
        ip(f"link add name {host} type veth peer name eth0 netns {host}")
        ip(f"link set dev {host} master switch up")
        ip(f"-n {host} address add {address}/24 dev eth0")
        ip(f"-n {host} link set dev eth0 up")
        ip(f"-n {host} link set dev lo up")
    ip(f"netns exec {HOSTS[0]} sysctl -q net.ipv4.tcp_retries2={TCP_RETRIES}")


@contextlib.contextmanager
def cut(host):
    """Drop its packets at the switch. The link stays up, so only silence tells either side."""
    ip(f"link set dev {host} nomaster")
    try:
        yield
    finally:
        ip(f"link set dev {host} master switch")
        for each in HOSTS:
            ip(f"-n {each} neighbour flush all")


def running(program):
    """How many processes on all the hosts run this program."""
    count = 0
    for pid in (each for host in HOSTS for each in ip(f"netns pids {host}").split()):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            count += Path(f"/proc/{int(pid)}/exe").samefile(program)
    return count


def bytes_sent(host):
    (link,) = json.loads(ip(f"-n {host} -json -statistics link show dev eth0"))
    return link["stats64"]["tx"]["bytes"]


def mpich(hosts):
    """The words before `-n`, for a job with one rank on each entry of `hosts`."""
    prefix = Path(sys.prefix)
    return [
        REMOTE_SHELL, HOSTS[0], "exec", "env", "UCX_TLS=self,sm,tcp",
        prefix / "bin" / "mpiexec.hydra", "-launcher", "ssh", "-launcher-exec", REMOTE_SHELL,
        "-hosts", ",".join(hosts),
    ]  # fmt: skip


def open_mpi(hosts):
    prefix = Path(os.environ["OPEN_MPI_PREFIX"])
    return [
        REMOTE_SHELL, HOSTS[0], "exec", "env", f"MPI4PY_LIBMPI={prefix}/lib/libmpi.so.40",
        prefix / "bin" / "mpiexec", "--allow-run-as-root", "--bind-to", "none",
        "--prtemca", "plm_ssh_agent", REMOTE_SHELL, "--prtemca", "plm_ssh_no_tree_spawn", "1",
        "--host", ",".join(hosts),
    ]  # fmt: skip
