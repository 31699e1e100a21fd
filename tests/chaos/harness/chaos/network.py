"""A network namespace for each process, with a veth pair to the sandbox's own, which routes and has the servers."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from servers.server import HOST as SERVERS

from .sandbox import system

ROUTER: str = "10.77.255.1"
#: Without this, packets to and from 127.0.0.1 cannot use a veth.
ROUTE_LOOPBACK: str = "echo 1 > /proc/sys/net/ipv4/conf/all/route_localnet"


def set_up_router() -> None:
    system("sh", "-ec", f"{ROUTE_LOOPBACK}; echo 1 > /proc/sys/net/ipv4/ip_forward")
    # The rule that delivers to local addresses moves behind those of `cut`.
    orders = f"link set lo up\naddress add {ROUTER} dev lo\nrule add pref 100 lookup local\nrule del pref 0\n"
    system("ip", "-batch", "-", text=orders)


class Host:
    """A machine for one process. It has no loopback address of its own, so it reaches the servers through its link."""

    def __init__(self, number: int, folder: Path) -> None:
        self.address: str = f"10.77.{number // 250}.{number % 250 + 1}"
        link, namespace = f"host{number}", folder / f"host{number}"
        #: Put before a command, this runs it on the host.
        self.enter: list[str] = ["nsenter", f"--net={namespace}"]
        namespace.touch()
        system("unshare", f"--net={namespace}", "sh", "-c", ROUTE_LOOPBACK)
        outside = [
            f"link add name {link} type veth peer name uplink netns {namespace}",
            f"link set {link} up",
            f"route add {self.address} dev {link}",
        ]
        inside = [
            "link set lo up",
            "address flush dev lo",
            f"address add {self.address} dev uplink",
            "link set uplink up",
            f"route add default via {ROUTER} dev uplink onlink",
        ]
        system("ip", "-batch", "-", text="\n".join(outside))
        system(*self.enter, "ip", "-batch", "-", text="\n".join(inside))


@contextmanager
def cut(directions: list[tuple[str, str]]) -> Iterator[None]:
    """Drops, in silence, every packet from the first address of a pair to the second."""

    def change(verb: str) -> None:
        rules = [f"rule {verb} pref 10 from {sender} to {receiver} blackhole" for sender, receiver in directions]
        system("ip", "-batch", "-", text="\n".join(rules))

    change("add")
    try:
        yield
    finally:
        change("del")


def to_servers(hosts: list[Host]) -> list[tuple[str, str]]:
    return [(host.address, SERVERS) for host in hosts]


def from_servers(hosts: list[Host]) -> list[tuple[str, str]]:
    return [(SERVERS, host.address) for host in hosts]
