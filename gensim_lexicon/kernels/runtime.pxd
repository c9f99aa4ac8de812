# Support for code that runs without the GIL: array pointers, allocation, random numbers and shared types.
from libc.stdint cimport int64_t, uint16_t, uint64_t
from libc.stdlib cimport calloc, free


cdef inline void *get_address(array) except? NULL:
    """Return the data pointer of a NumPy array, which the caller has validated and keeps alive.

    Memoryviews would work, but their support code is slow to compile, and each kernel has several builds.
    """
    return NULL if array is None else <void *><size_t>array.ctypes.data


cdef struct Arena:  # Buffers that are freed together.
    void **head  # of a linked list: each buffer begins with the address of the previous one
    bint out_of_memory


cdef inline void *allocate_zeros(Arena *arena, int64_t count, size_t size) noexcept nogil:
    """Return a buffer aligned to a cache line. Check `arena.out_of_memory` before using it."""
    cdef size_t header_size = 64 + sizeof(void *)
    cdef void **buffer = <void **>calloc(header_size + count * size, 1)
    if buffer == NULL:
        arena.out_of_memory = True
        return NULL
    buffer[0], arena.head = arena.head, buffer
    return <void *>((<size_t>(buffer + 1) + 63) & ~(<size_t>63))


cdef inline void release_arena(Arena *arena) noexcept nogil:
    cdef void **buffer
    while arena.head:
        buffer, arena.head = arena.head, <void **>arena.head[0]
        free(buffer)


cdef extern from *:
    const uint64_t GOLDEN_GAMMA "0x9E3779B97F4A7C15ULL"  # 2**64 / the golden ratio


cdef inline uint64_t draw_bits(uint64_t *state) noexcept nogil:
    """SplitMix64, a random number generator whose state is a single counter."""
    state[0] += GOLDEN_GAMMA
    return hash_bits(state[0])


cdef inline int64_t draw_integer(uint64_t *state, int64_t stop) noexcept nogil:
    """Return a uniform integer in range(stop)."""
    return ((draw_bits(state) >> 32) * <uint64_t>stop) >> 32


cdef inline uint64_t hash_bits(uint64_t bits) noexcept nogil:
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL
    return bits ^ (bits >> 31)


cdef struct Cell:  # A nonzero entry of the co-occurrence matrix. The GloVe model has a matching NumPy dtype.
    uint16_t word, context  # indices within the two groups of its tile
    float log_count
    float weight  # GloVe's f(count), negated if the pair is in the lexicon
