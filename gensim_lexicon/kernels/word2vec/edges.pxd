# The auxiliary objective of the joint models: a sum of losses over typed edges between words.
#
# After each batch of text, edges are sampled in proportion to their weights, and each takes one SGD step.
from libc.math cimport sqrtf
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memset

from ..runtime cimport Arena, allocate_zeros, draw_bits, draw_integer, get_address
from ..vector cimport MINIBATCH_SIZE, Window, add_scaled_row, score_single
from .architectures cimport queue_word
from .negatives cimport DRAW_BATCH_SIZE, NegativeSampler, draw_samples
from .output_layer cimport train_queue
from .subwords cimport cache_words, compute_new_vectors, flush_cache, init_cache
from .weights cimport prepare_row, sync_pending_copies
from .worker cimport Loss, Worker, get_input_vector, get_lock_factor


cdef enum:  # The objectives. An edge's type is PREDICT, ATTRACT, or TRANSLATE plus its relation index.
    PREDICT, ATTRACT, TRANSLATE, OBJECTIVE_COUNT


cdef enum:
    EDGE_GROUP_SIZE = 16  # edges whose vectors are prefetched together
    MAX_EDGE_NEGATIVES = 10  # more would cost time, and overshoot at the edges' higher learning rate


cdef struct Edge:
    int32_t head, tail, type


cdef struct EdgeSample:
    int32_t head, tail
    int32_t corrupted  # a random word that replaces the head or the tail, for TRANSLATE
    int32_t type


cdef struct EdgeState:
    # From EdgeTable, which documents them.
    const Edge *rows
    NegativeSampler sampler  # only draws edge indices, from the table's `alias_table`
    float *relations
    double steps_per_word
    float alpha_multiplier, margin

    float *offsets  # two scratch rows
    Loss losses[OBJECTIVE_COUNT]


cdef inline EdgeState make_edge_state(table) except *:
    cdef EdgeState edges
    memset(&edges, 0, sizeof(edges))
    edges.rows, edges.relations = <Edge *>get_address(table.rows), <float *>get_address(table.relations)
    edges.sampler.alias_table = <uint32_t *>get_address(table.alias_table)
    edges.sampler.table_size = len(table)
    edges.steps_per_word, edges.margin = table.steps_per_word, table.margin
    edges.alpha_multiplier = table.alpha_multiplier
    return edges


cdef inline void report_losses(const EdgeState *edges, table) except *:
    if edges.rows:
        table.add_losses([(edges.losses[i].total, edges.losses[i].count) for i in range(OBJECTIVE_COUNT)])


cdef inline void train_edges(Worker *w, EdgeState *edges, float alpha, Arena *arena) noexcept nogil:
    """Take `steps_per_word` steps for each word of the batch that `w` has just trained."""
    if not edges.rows:
        return
    cdef double rounding = draw_integer(&w.rng, 1 << 24) / <double>(1 << 24)
    cdef int64_t count, step_count = <int64_t>(edges.steps_per_word * w.batch.kept_count + rounding)
    cdef Loss corpus_loss = w.loss
    edges.sampler.rng = draw_bits(&w.rng)
    edges.offsets = <float *>allocate_zeros(arena, 2 * w.stride, sizeof(float))
    if w.subwords.table.max_length:
        w.subwords.slot_mask = 0
        init_cache(&w.subwords, 3 * EDGE_GROUP_SIZE, w.stride, arena)
    # A PREDICT edge is a skip-gram pair, even if the corpus is trained with CBOW.
    w.alpha, w.config.skip_gram, w.sequential = alpha * edges.alpha_multiplier, True, False
    w.negatives.count = min(w.config.negative, MAX_EDGE_NEGATIVES)
    w.config.scored_negatives = w.config.negative = w.negatives.count
    w.config.fresh_negatives, w.config.grouped_targets = min(w.config.fresh_negatives, w.negatives.count), 1
    w.loss = Loss(corpus_loss.interval, 0, 0, 0)
    while step_count and not (arena.out_of_memory or w.stopped[0] or w.diverged):
        count = min(step_count, DRAW_BATCH_SIZE)
        train_sampled_edges(w, edges, count)
        step_count -= count
    edges.losses[<int>PREDICT], w.loss = w.loss, corpus_loss


cdef inline void train_sampled_edges(Worker *w, EdgeState *edges, int64_t count) noexcept nogil:
    cdef int32_t[DRAW_BATCH_SIZE] indices
    cdef EdgeSample[DRAW_BATCH_SIZE] samples
    cdef Edge edge
    cdef int64_t i, start = 0
    draw_samples(&edges.sampler, indices)
    for i in range(count):
        edge = edges.rows[indices[i]]
        samples[i] = EdgeSample(edge.head, edge.tail, draw_integer(&w.rng, w.negatives.table_size), edge.type)
    while start < count:
        for i in range(start + EDGE_GROUP_SIZE if start else 0, min(start + 2 * EDGE_GROUP_SIZE, count)):
            prefetch_edge(w, samples + i)
        train_edge_group(w, edges, samples + start, min(EDGE_GROUP_SIZE, count - start))
        start += EDGE_GROUP_SIZE


cdef inline void prefetch_edge(Worker *w, const EdgeSample *edge) noexcept nogil:
    prepare_row(&w.inputs, &w.simd, edge.head)
    if edge.type != PREDICT:
        prepare_row(&w.inputs, &w.simd, edge.tail)
    elif w.negatives.count:
        prepare_row(&w.outputs, &w.simd, edge.tail)
    if edge.type >= TRANSLATE:
        prepare_row(&w.inputs, &w.simd, edge.corrupted)


cdef inline void train_edge_group(
    Worker *w, EdgeState *edges, const EdgeSample *samples, int64_t count
) noexcept nogil:
    cdef int64_t i
    cdef EdgeSample edge
    if w.subwords.table.max_length:  # a word has no vector until the cache has summed its n-grams
        for i in range(count):
            cache_words(&w.subwords, &samples[i].head, 3)
        compute_new_vectors(&w.subwords, &w.simd)
    for i in range(count):
        edge = samples[i]
        if edge.type == PREDICT:
            queue_word(w, edge.head, Window(0, 0), &edge.tail, 1)
        elif edge.type == ATTRACT:
            add_loss(edges.losses + <int>ATTRACT, train_attraction(w, edges, edge))
        else:
            add_loss(edges.losses + <int>TRANSLATE, train_translation(w, edges, edge))
    train_queue(w)
    sync_pending_copies(&w.inputs, &w.simd)
    if w.subwords.table.max_length:
        flush_cache(&w.subwords, &w.simd)


cdef inline float train_attraction(Worker *w, EdgeState *edges, EdgeSample edge) noexcept nogil:
    """Take a step on the loss |head - tail|, and return the loss."""
    cdef float distance = compute_offset(w, edges.offsets, edge.head, w.zeros, edge.tail)
    # The step is clipped at the midpoint, so that nearby vectors do not overshoot each other.
    reduce_offset(w, edges.offsets, min(w.alpha / distance, 0.5), edge.head, NULL, edge.tail)
    return distance


cdef inline float train_translation(Worker *w, EdgeState *edges, EdgeSample edge) noexcept nogil:
    """Take a step on TransE's loss, and return the loss.

    It is max(0, margin + |head + relation - tail| - the same distance with a corrupted head or tail).
    """
    cdef bint corrupts_head = draw_bits(&w.rng) >> 63
    cdef int32_t head = edge.corrupted if corrupts_head else edge.head
    cdef int32_t tail = edge.tail if corrupts_head else edge.corrupted
    cdef float *relation = edges.relations + (edge.type - TRANSLATE) * w.simd.vector_size
    cdef float *positive = edges.offsets
    cdef float *negative = edges.offsets + w.stride
    cdef float positive_distance = compute_offset(w, positive, edge.head, relation, edge.tail)
    cdef float negative_distance = compute_offset(w, negative, head, relation, tail)
    if edges.margin + positive_distance <= negative_distance:
        return 0
    reduce_offset(w, positive, w.alpha / positive_distance, edge.head, relation, edge.tail)
    reduce_offset(w, negative, -w.alpha / negative_distance, head, relation, tail)
    return edges.margin + positive_distance - negative_distance


cdef inline float compute_offset(
    Worker *w, float *offset, int32_t head, const float *relation, int32_t tail
) noexcept nogil:
    """Set `offset` to head + relation - tail, and return its norm, which an epsilon keeps positive."""
    cdef float[MINIBATCH_SIZE] squared_norms
    cdef float *rows[MINIBATCH_SIZE]
    rows[:] = [offset, offset, offset, offset]
    memset(offset, 0, w.stride * sizeof(float))
    add_scaled_row(&w.simd, offset, get_input_vector(w, head), 1)
    add_scaled_row(&w.simd, offset, relation, 1)
    add_scaled_row(&w.simd, offset, get_input_vector(w, tail), -1)
    score_single(&w.simd, squared_norms, offset, rows, 1)
    return sqrtf(squared_norms[0] + <float>1e-12)


cdef inline void reduce_offset(
    Worker *w, const float *offset, float scale, int32_t head, float *relation, int32_t tail
) noexcept nogil:
    """The gradient of the norm is offset / norm for the head and the relation, and negated for the tail."""
    add_scaled_row(&w.simd, get_input_vector(w, head), offset, -scale * get_lock_factor(w, head))
    add_scaled_row(&w.simd, get_input_vector(w, tail), offset, scale * get_lock_factor(w, tail))
    if relation:
        add_scaled_row(&w.simd, relation, offset, -scale)


cdef inline void add_loss(Loss *loss, float value) noexcept nogil:
    loss.total += value
    loss.count += 1
