"""Synthetic non-text corpora. Each item belongs to a ground-truth group, which good vectors recover."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from gensim.models import KeyedVectors
from numpy.random import Generator


class Workload(NamedTuple):
    sentences: list[list[str]]
    groups: dict[str, int]


def compute_purity(wv: KeyedVectors, groups: dict[str, int], neighbor_count: int = 5) -> float:
    """Return the fraction of each item's nearest neighbors that are in its group."""
    items = [item for item in wv.index_to_key if item in groups]
    unit_vectors, labels = wv[items], np.array([groups[item] for item in items])
    unit_vectors /= np.linalg.norm(unit_vectors, axis=1, keepdims=True)
    cosines = unit_vectors @ unit_vectors.T - 3 * np.eye(len(items), dtype=np.float32)
    nearest = np.argpartition(cosines, -neighbor_count)[:, -neighbor_count:]
    return float((labels[nearest] == labels[:, None]).mean())


def _assign_item_names(rng: Generator, sessions: list[np.ndarray], groups: np.ndarray) -> Workload:
    """Give the items random names, so that their character n-grams carry no information."""
    letters = rng.choice(list("abcdefghijklmnopqrstuvwxyz"), (len(groups), 7))
    names = np.array(["".join(name) for name in letters], object)
    return Workload(
        [names[session].tolist() for session in sessions], dict(zip(names, groups.tolist(), strict=True))
    )


def _draw_zipf(rng: Generator, count: int, shape: int | tuple[int, ...]) -> np.ndarray:
    weights = 1 / np.arange(2, count + 2)
    return rng.choice(count, shape, p=weights / weights.sum())


def _draw_sessions(
    rng: Generator,
    count: int,
    length: int,
    group_count: int = 40,
    group_size: int = 40,
    affinity: float = 0.6,
) -> tuple[np.ndarray, np.ndarray]:
    """Return sessions of items, and each item's group. A fraction `affinity` is from the session's group."""
    session_group = rng.integers(group_count, size=(count, 1))
    random_group = rng.integers(group_count, size=(count, length))
    chosen = np.where(rng.random((count, length)) < affinity, session_group, random_group)
    sessions = chosen * group_size + _draw_zipf(rng, group_size, (count, length))
    return sessions, np.arange(group_count * group_size) // group_size


def generate_baskets(rng: Generator, scale: float = 1) -> Workload:
    """Orders of two to eight products."""
    sessions, groups = _draw_sessions(rng, int(20_000 * scale), 8, affinity=0.5)
    return _assign_item_names(rng, [session[: rng.integers(2, 9)] for session in sessions], groups)


def generate_catalogue(rng: Generator, scale: float = 1) -> Workload:
    """Many more orders, mostly mixed, from 8,000 products of which most are rare."""
    sessions, groups = _draw_sessions(
        rng, int(300_000 * scale), 8, group_count=20, group_size=400, affinity=0.3
    )
    return _assign_item_names(rng, [session[: rng.integers(2, 9)] for session in sessions], groups)


def generate_bursts(rng: Generator, scale: float = 1) -> Workload:
    """Listening histories, where a track is played once, a few times, or hundreds of times in a row."""
    sessions, groups = _draw_sessions(rng, int(8000 * scale), 10)
    return _assign_item_names(
        rng, [session.repeat(np.minimum(rng.zipf(1.9, len(session)), 400)) for session in sessions], groups
    )


def generate_loops(rng: Generator, scale: float = 1) -> Workload:
    """Playlists of two to twelve tracks, a fifth of which are left on repeat."""
    sessions, groups = _draw_sessions(rng, int(10_000 * scale), 12)
    repeats = np.where(rng.random(len(sessions)) < 0.2, rng.integers(2, 60, len(sessions)), 1)
    return _assign_item_names(
        rng, [np.tile(r[: rng.integers(2, 13)], n) for r, n in zip(sessions, repeats, strict=True)], groups
    )


def generate_sorted_sessions(rng: Generator, scale: float = 1) -> Workload:
    """Sessions in order of their first item, as a database exports them."""
    sessions, groups = _draw_sessions(rng, int(15_000 * scale), 10, affinity=0.35)
    return _assign_item_names(rng, list(sessions[np.argsort(sessions[:, 0])]), groups)


def generate_duplicates(rng: Generator, scale: float = 1) -> Workload:
    """Documents on topics, some copied up to 100 times in a row, and half ending in the same notice."""
    sessions, groups = _draw_sessions(rng, int(4000 * scale), 30, affinity=0.4)
    notice = rng.integers(len(groups), size=10)
    documents = [np.concatenate([session, notice]) if rng.random() < 0.5 else session for session in sessions]
    return _assign_item_names(
        rng, [document for document in documents for _ in range(min(rng.zipf(2), 100))], groups
    )


def generate_logs(rng: Generator, scale: float = 1) -> Workload:
    """Events of 12 services, between long runs of one heartbeat and retry loops of two events."""
    sessions, groups = _draw_sessions(rng, int(3000 * scale), 8, group_count=12, group_size=25, affinity=0.5)
    segments = []
    for session in sessions:
        segments += [session, np.zeros(rng.geometric(1 / 40), int)]
        if rng.random() < 0.05:
            segments.append(np.tile(session[-2:], rng.integers(10, 300)))
    events = np.concatenate(segments)
    return _assign_item_names(rng, np.array_split(events, len(events) // 1000), groups)


def _draw_walks(rng: Generator, links: np.ndarray, walks_per_node: int, length: int) -> list[np.ndarray]:
    """Uniform random walks from every node of an undirected graph."""
    links = np.concatenate([links, links[:, ::-1]])
    links = links[np.argsort(links[:, 0])]
    nodes, starts, degrees = np.unique(links[:, 0], return_index=True, return_counts=True)
    steps = [rng.permutation(np.tile(nodes, walks_per_node))]
    while len(steps) < length:
        indices = nodes.searchsorted(steps[-1])
        steps.append(links[starts[indices] + rng.integers(degrees[indices]), 1])
    return list(np.column_stack(steps))


def generate_communities(rng: Generator, scale: float = 1, walks_per_node: int = 8) -> Workload:
    """Walks on a sparse graph with hubs, where a walk often steps back."""
    links, groups = _draw_sessions(
        rng, int(7000 * scale), 2, group_count=max(int(12 * scale), 3), group_size=100, affinity=0.78
    )
    return _assign_item_names(
        rng, _draw_walks(rng, links[links[:, 0] != links[:, 1]], walks_per_node, 40), groups
    )


def generate_long_walks(rng: Generator, scale: float = 1) -> Workload:
    """A smaller graph with 80 walks from each node, as in the DeepWalk paper, which trains to convergence."""
    return generate_communities(rng, 0.67 * scale, walks_per_node=80)


def generate_bipartite(rng: Generator, scale: float = 1) -> Workload:
    """Walks between users and the four items that each has rated. Only the items are scored."""
    rated, groups = _draw_sessions(rng, int(2500 * scale), 4, group_count=15, group_size=40)
    users = len(groups) + np.arange(len(rated))
    walks = _draw_walks(rng, np.column_stack([users.repeat(4), rated.ravel()]), 4, 30)
    data = _assign_item_names(rng, walks, np.pad(groups, (0, len(users)), constant_values=-1))
    return data._replace(groups={name: group for name, group in data.groups.items() if group >= 0})


def generate_kmers(rng: Generator, scale: float = 1) -> Workload:
    """Overlapping 6-mers of reads from 16 genes, with errors, between tandem repeats such as CACACA."""
    genes, reads, gene_counts = rng.integers(4, size=(16, 200)), [], Counter[tuple[str, int]]()
    for gene in rng.integers(len(genes), size=int(4000 * scale)).tolist():
        bases = genes[gene, (start := rng.integers(140)) : start + 60]
        bases = np.where(rng.random(60) < 0.05, rng.integers(4, size=60), bases)
        repeat = np.tile(rng.integers(4, size=rng.integers(1, 4)), rng.integers(80) * (rng.random() < 0.2))
        text = "".join(np.array(list("ACGT"))[np.concatenate([bases, repeat])])
        reads.append([text[offset : offset + 6] for offset in range(len(text) - 5)])
        gene_counts.update((kmer, gene) for kmer in reads[-1][:55])
    return Workload(reads, {kmer: gene for (kmer, gene), _ in reversed(gene_counts.most_common())})


SMALL_WORKLOADS = (
    generate_baskets,
    generate_bursts,
    generate_loops,
    generate_sorted_sessions,
    generate_duplicates,
    generate_logs,
    generate_communities,
    generate_bipartite,
    generate_kmers,
)
LARGE_WORKLOADS = (generate_catalogue, generate_long_walks)
WORKLOADS: dict[str, Callable[..., Workload]] = {
    generate.__name__.removeprefix("generate_").replace("_", " "): generate
    for generate in SMALL_WORKLOADS + LARGE_WORKLOADS
}
