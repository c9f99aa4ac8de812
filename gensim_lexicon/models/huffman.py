"""The Huffman tree of hierarchical softmax, in gensim's form: a "point" and a "code" array for each word."""

import heapq

import numpy as np


class _HeapNode(float):
    """Compares by count alone, as gensim's nodes do, so that ties give the same tree."""

    __slots__ = ("node_index",)
    node_index: int


def build_huffman_tree(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each word, the inner nodes from the root to its leaf, and the code bit at each node."""
    word_count = len(counts)
    parents, bits = _build_tree(counts)
    ancestors = [np.arange(word_count)]  # one array per level; the root is its own parent
    while (parents[ancestors[-1]] != ancestors[-1]).any():
        ancestors.append(parents[ancestors[-1]])
    paths = np.stack(ancestors[::-1], axis=1)
    starts = (paths == 2 * word_count - 2).sum(axis=1) - 1
    points, codes = (paths[:, :-1] - word_count).astype(np.uint32), bits[paths[:, 1:]]
    return _slice_rows(points, starts), _slice_rows(codes, starts)


def extend_huffman_tree(expandos: dict[str, np.ndarray], is_new: np.ndarray) -> None:
    """Add paths for the new words to `wv.expandos`. Each splits one leaf, so no other path changes."""
    points, codes, old_indices = expandos["point"].copy(), expandos["code"].copy(), np.flatnonzero(~is_new)
    # Leaves that are deep for their count are split last, so that repeated updates do not form a chain.
    costs = np.log2(expandos["count"][old_indices] + 1) + np.fromiter(map(len, points[old_indices]), int)
    leaves = old_indices[np.argsort(costs, kind="stable")].tolist()
    for offset, word in enumerate(np.flatnonzero(is_new).tolist()):
        sibling = leaves[offset]
        points[word] = points[sibling] = np.append(points[sibling], np.uint32(len(old_indices) - 1 + offset))
        codes[word], codes[sibling] = (np.append(codes[sibling], np.uint8(bit)) for bit in (0, 1))
        leaves += [word, sibling]
    expandos["point"], expandos["code"] = points, codes


def _build_tree(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each node's parent and code bit. Words come first, then inner nodes in order of creation."""
    heap = [_make_node(count, index) for index, count in enumerate(counts.tolist())]
    heapq.heapify(heap)
    parents = np.arange(2 * len(counts) - 1)
    bits = np.zeros(len(parents), np.uint8)
    for parent in range(len(counts), len(parents)):
        left, right = heapq.heappop(heap), heapq.heappop(heap)
        parents[left.node_index] = parents[right.node_index] = parent
        bits[right.node_index] = 1
        heapq.heappush(heap, _make_node(left + right, parent))
    return parents, bits


def _make_node(count: float, index: int) -> _HeapNode:
    node = _HeapNode(count)
    node.node_index = index
    return node


def _slice_rows(matrix: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Return an object array of ``matrix[i, starts[i]:]``."""
    return np.fromiter((row[start:] for row, start in zip(matrix, starts, strict=True)), object, len(matrix))
