"""Trains on `dask worker` processes in separate network namespaces, over delayed links, of which one is cut.

It needs root on Linux, and iproute2. The namespaces have no route to any other network, and are deleted on
exit.
"""

import asyncio
import fcntl
import logging
import os
import signal
import struct
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from distributed import Client

from benchmarks.cluster import RoundRecorder, average_runs, score_model
from benchmarks.cluster_purity import measure_wikipedia, run_seeds
from benchmarks.context import Context
from benchmarks.harness import SEEDS
from benchmarks.tables import Row
from gensim_lexicon import LexiconWord2Vec

SUBNET = "10.77.0"
SCHEDULER_HOST = f"{SUBNET}.254"
SCHEDULER_ADDRESS = f"tcp://{SCHEDULER_HOST}:8786"
BRIDGE_MAC = "02:00:00:00:00:01"  # by default it changes when a port is added
PROCESS_TIMEOUT_SECONDS = 1800
DASK = f"{sys.executable} -m dask"
CUT_ROUND = 6
LINK_DELAY_SECONDS = 0.002  # in each direction
MTU = 65_000  # large, because Python forwards each packet
TUNSETIFF, IFF_TAP, IFF_NO_PI = 0x400454CA, 0x2, 0x1000  # from linux/if_tun.h


class Host:
    """A network namespace with its own temporary directory. `stack` stops its processes and deletes it."""

    def __init__(self, stack: ExitStack, name: str) -> None:
        self._stack, self.namespace = stack, f"lexicon-{os.getpid()}-{name}"
        self.directory = stack.enter_context(TemporaryDirectory())
        self._prefix = ["ip", "netns", "exec", self.namespace]
        subprocess.run(["ip", "netns", "add", self.namespace], check=True)
        stack.callback(subprocess.run, ["ip", "netns", "delete", self.namespace], check=True)
        self.run_commands("ip link set lo up")

    def run_commands(self, *commands: str) -> None:
        subprocess.run([*self._prefix, "sh", "-ec", "\n".join(commands)], check=True)

    def start_process(self, command: str) -> None:
        with Path(self.directory, "log").open("a") as log:
            process = subprocess.Popen(
                [*self._prefix, "timeout", str(PROCESS_TIMEOUT_SECONDS), "sh", "-c", command],
                stdout=log,
                stderr=log,
                env=os.environ | {"TMPDIR": self.directory},
                process_group=0,
            )
        self._stack.enter_context(process)
        self._stack.callback(os.killpg, process.pid, signal.SIGKILL)


class Link:
    """Two TAP devices in this thread's namespace, between which `loop` forwards packets with a delay.

    The kernel's own netem is an optional module, which small virtual machines lack.
    """

    def __init__(self, stack: ExitStack, loop: asyncio.AbstractEventLoop, names: tuple[str, str]) -> None:
        self.is_connected, self._loop = False, loop
        stack.callback(setattr, self, "is_connected", False)
        # The descriptors stay open until the process exits, since delayed writes may be pending.
        descriptors = [os.open("/dev/net/tun", os.O_RDWR) for _ in names]
        for descriptor, name in zip(descriptors, names, strict=True):
            fcntl.ioctl(descriptor, TUNSETIFF, struct.pack("16sH22x", name.encode(), IFF_TAP | IFF_NO_PI))
        for source, target in (descriptors, descriptors[::-1]):
            loop.call_soon_threadsafe(loop.add_reader, source, self._forward_packet, source, target)
            stack.callback(loop.call_soon_threadsafe, loop.remove_reader, source)

    def _forward_packet(self, source: int, target: int) -> None:
        packet = os.read(source, 2 * MTU)
        if self.is_connected:
            self._loop.call_later(LINK_DELAY_SECONDS, os.write, target, packet)


class LinkCutter(RoundRecorder):
    """Drops all of a link's packets after CUT_ROUND rounds. Its host's processes keep running."""

    def __init__(self, link: Link) -> None:
        super().__init__()
        self._link = link

    def emit(self, record: logging.LogRecord) -> None:
        super().emit(record)
        if len(self.rounds) == CUT_ROUND:
            self._link.is_connected = False


def start_scheduler_host(stack: ExitStack) -> Host:
    """Also move this thread, and the threads that it starts, to the host's network."""
    hub = Host(stack, "scheduler")
    hub.run_commands(
        f"ip link add network up address {BRIDGE_MAC} type bridge",
        f"ip address add {SCHEDULER_HOST}/24 dev network",
    )
    hub.start_process(f"{DASK} scheduler --host {SCHEDULER_HOST} --no-dashboard")
    with Path("/run/netns", hub.namespace).open() as file:
        os.setns(file, os.CLONE_NEWNET)
    return hub


def start_worker_host(stack: ExitStack, hub: Host, loop: asyncio.AbstractEventLoop, index: int) -> Link:
    host, address = Host(stack, f"worker{index}"), f"{SUBNET}.{index + 1}"
    near, far = f"near{index}", f"far{index}"
    link = Link(stack, loop, (near, far))
    hub.run_commands(
        f"ip link set {near} up mtu {MTU} master network", f"ip link set {far} netns {host.namespace}"
    )
    host.run_commands(f"ip address add {address}/24 dev {far}", f"ip link set {far} up mtu {MTU}")
    link.is_connected = True
    host.start_process(f"{DASK} worker {SCHEDULER_ADDRESS} --host {address} --nthreads 1 --no-dashboard")
    return link


def tabulate_accuracy(context: Context) -> Iterator[Row]:
    """CBOW on wiki-17m at default settings, as a mean of 3 seeds, on `dask scheduler` and 4 `dask worker`s.

    Each has its own network namespace and temporary directory, and each worker's link delays packets by 2 ms.
    In the last row, one link drops all packets after the sixth merge.
    """
    corpus, worker_count = context.prepare_corpus(), context.choose(4, smoke=2)
    yield {"Run": "One machine"} | average_runs(run_seeds(measure_wikipedia, context, [(False, 0)])[0])
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))  # so that the namespaces are deleted

    def train_and_score(seed: int, is_cut: bool) -> dict[str, float]:
        while sum(link.is_connected for link in links) < worker_count:
            links.append(start_worker_host(stack, hub, client.loop.asyncio_loop, len(links)))
        client.wait_for_workers(worker_count, timeout=300)
        rounds = (LinkCutter(links[-1]) if is_cut else RoundRecorder()).rounds
        model = LexiconWord2Vec(corpus_file=corpus, seed=seed, client=client)
        return score_model(model) | {"Workers at the end": rounds[-1][0]}

    with ExitStack() as stack:
        hub, links = start_scheduler_host(stack), list[Link]()
        client = stack.enter_context(Client(SCHEDULER_ADDRESS, timeout=120))
        for name, is_cut in [("Separate hosts", False), ("Separate hosts, one link cut", True)]:
            runs = [
                context.run_cached(f"cluster.hosts {is_cut} {seed}", partial(train_and_score, seed, is_cut))
                for seed in context.choose(SEEDS, smoke=SEEDS[:1])
            ]
            yield {"Run": name} | average_runs(runs)
