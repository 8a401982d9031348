"""Hosts that are network namespaces, and reach nothing but each other."""

import os
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass


@dataclass
class Host:
    name: str
    address: str

    @property
    def namespace(self):
        return f"stepscope-{os.getpid()}-{self.name}"

    def command(self, *words):
        named = ["unshare", "--uts", "sh", "-c", 'hostname "$0" && exec "$@"', self.name]
        return ["ip", "netns", "exec", self.namespace, *named, *map(str, words)]


def ip(line):
    subprocess.run(["ip", *line.split()], check=True)


@contextmanager
def two_hosts(first_name="alpha"):
    hosts = [Host(first_name, "10.77.0.1"), Host("beta", "10.77.0.2")]
    with ExitStack() as made:
        for host in hosts:
            ip(f"netns add {host.namespace}")
            made.callback(ip, f"netns delete {host.namespace}")
        first, second = (host.namespace for host in hosts)
        ip(f"link add wire netns {first} type veth peer name wire netns {second}")
        for host in hosts:
            ip(f"-n {host.namespace} address add {host.address}/24 dev wire")
            ip(f"-n {host.namespace} link set wire up")
            ip(f"-n {host.namespace} link set lo up")
        yield hosts
