# Hierarchical softmax: a prediction is scored against the nodes on its target's path in the Huffman tree.
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from ..vector cimport LANES, MINIBATCH_SIZE, prefetch, queue_prefetch, score_single
from .gradients cimport apply_update, compute_gradients, pad_layer
from .weights cimport count_use, get_row
from .worker cimport Update, Worker


cdef enum:
    TOP_NODE_INTERVAL = 4  # one prediction in this many updates the top nodes of the Huffman tree
    PREFETCHED_NODE_COUNT = 4  # at the end of a path


cdef inline void train_softmax_minibatch(Worker *w, int64_t start, int64_t stride) noexcept nogil:
    """Train queue[start::stride] stage by stage, so that memory latencies overlap."""
    cdef Update[MINIBATCH_SIZE] paths
    cdef int64_t j, count = 0, size = (w.queue_length - start + stride - 1) // stride
    for j in range(size):
        paths[j] = gather_path(w, w.queue[start + j * stride].targets[0], count)
        count += paths[j].count
    pad_layer(w, count)
    for j in range(size):
        score_single(
            &w.simd, paths[j].gradients, w.queue[start + j * stride].hidden, paths[j].rows, paths[j].count
        )
    for j in range(size if compute_gradients(w, count, size) else 0):
        apply_update(w, w.queue + start + j * stride, paths[j])


cdef inline Update gather_path(Worker *w, int32_t target, int64_t start) noexcept nogil:
    """Write the target's Huffman nodes to the output layer from `start`, labeled by its code bits.

    The top nodes get far more updates than they need to converge, so most predictions freeze them.
    """
    cdef const uint32_t *steps = w.paths.steps + w.paths.starts[target]
    cdef int32_t i, top_count = 0, length = w.paths.starts[target + 1] - w.paths.starts[target]
    cdef uint32_t node, top_start = w.negatives.table_size - w.config.top_nodes, local_start = w.nodes.start
    cdef uint32_t shared_stride = w.nodes.strides[0], local_stride = w.nodes.strides[1]
    cdef float *shared = w.nodes.origins[0]
    cdef float *local = w.nodes.origins[1]
    cdef float **rows = w.layer.rows + start
    cdef float *weights = w.layer.weights + start
    # This is `get_row` with local variables and a multiple of LANES iterations, so that it vectorizes.
    for i in range((length + LANES - 1) & -LANES):
        node = steps[i] >> 1
        rows[i] = (
            local + <uint64_t>node * local_stride if node >= local_start
            else shared + <uint64_t>node * shared_stride
        )
        weights[i] = 2 * <int32_t>(steps[i] & 1) - 1
        top_count += (node >= top_start) & (i < length)
    w.trained_path_count += 1
    if w.trained_path_count % TOP_NODE_INTERVAL:
        return Update(rows, w.layer.scores + start, length, top_count)
    for i in range(length):  # a sample of the paths is enough to schedule the syncs
        w.nodes.use_increment = 1 if i < top_count else TOP_NODE_INTERVAL
        count_use(&w.nodes, &w.simd, steps[i] >> 1)
    return Update(rows, w.layer.scores + start, length, 0)


cdef inline void prefetch_path(Worker *w, int64_t position) noexcept nogil:
    """Prefetch the last nodes of a path, which few words share, and the table entries of later paths."""
    cdef const int32_t *words = w.batch.words
    cdef int64_t i, last = w.batch.length - 1, stop = w.paths.starts[words[position] + 1]
    prefetch(w.paths.starts + words[min(position + 16, last)] + 1)
    prefetch(w.paths.steps + w.paths.starts[words[min(position + 8, last)] + 1] - 1)
    prefetch(w.paths.steps + w.paths.starts[words[position]])
    for i in range(stop - PREFETCHED_NODE_COUNT, stop):
        queue_prefetch(&w.simd, get_row(&w.nodes, w.paths.steps[max(i, 0)] >> 1))
