"""Counts co-occurrences, and arranges them in GloVe's tiles. In `tokens`, -1 ends a sentence."""
import numpy as np

from libc.math cimport expf, logf
from libc.stdint cimport int32_t, int64_t, uint8_t

from .runtime cimport Cell, get_address

ctypedef fused index_t:
    int32_t
    int64_t


cdef extern from *:
    """
    #ifdef __GNUC__
    #define prefetch __builtin_prefetch
    #else
    #define prefetch(address) (void)(address)
    #endif
    """
    void prefetch(const void *address) nogil


def find_positions(const int32_t[::1] tokens, const int64_t[::1] starts, int64_t[::1] positions):
    """Build an inverted index: write the positions of word i to positions[starts[i]:starts[i + 1]]."""
    cdef int64_t[::1] cursors = np.array(starts)
    cdef int64_t position
    with nogil:
        for position in range(tokens.shape[0]):
            if tokens[position] >= 0:
                positions[cursors[tokens[position]]] = position
                cursors[tokens[position]] += 1


def count_cooccurrence_rows(
    const int32_t[::1] tokens, const int64_t[::1] starts, const int64_t[::1] positions,
    const double[::1] weights, int64_t word_count, int64_t max_cells,
):
    """Return the lengths, columns and values of the matrix rows whose positions `starts` delimits.

    A context word at distance d adds weights[d - 1]. `tokens` must start and end with -1, and `max_cells`
    must be an upper bound on the number of nonzero cells.
    """
    lengths = np.zeros(len(starts) - 1, np.int64)
    columns, values = np.empty(max_cells + 1, np.int32), np.empty(max_cells, np.float32)
    cdef int64_t[::1] out_lengths = lengths
    cdef int32_t[::1] out_columns = columns
    cdef float[::1] out_values = values
    cdef double[::1] sums = np.zeros(word_count)
    cdef int64_t row, i, row_start, count = 0
    with nogil:
        for row in range(starts.shape[0] - 1):
            row_start = count
            for i in range(starts[row], starts[row + 1]):
                prefetch(&tokens[positions[min(i + 4, positions.shape[0] - 1)]])
                count += add_half_window(&tokens[positions[i]], -1, weights, &sums[0], &out_columns[count])
                count += add_half_window(&tokens[positions[i]], 1, weights, &sums[0], &out_columns[count])
            for i in range(row_start, count):
                out_values[i], sums[out_columns[i]] = sums[out_columns[i]], 0
            out_lengths[row] = count - row_start
    return lengths, columns[:count], values[:count]


cdef inline int64_t add_half_window(
    const int32_t *token, int64_t direction, const double[::1] weights, double *sums, int32_t *new_columns
) noexcept nogil:
    """Add one side's context words to `sums`. Write the new ones to `new_columns`, and return their count."""
    cdef int64_t distance, count = 0
    for distance in range(weights.shape[0]):
        token += direction
        if token[0] < 0:
            break
        new_columns[count] = token[0]
        count += sums[token[0]] == 0
        sums[token[0]] += weights[distance]
    return count


def count_tile_cells(const index_t[::1] indptr, const index_t[::1] indices, int32_t group_count):
    """Return the number of cells in each tile. Word i belongs to group i % group_count."""
    sizes = np.zeros((group_count, group_count), np.int64)
    cdef int64_t[:, ::1] out = sizes
    cdef int64_t word, i
    with nogil:
        for word in range(indptr.shape[0] - 1):
            for i in range(indptr[word], indptr[word + 1]):
                out[word % group_count, <int32_t>indices[i] % group_count] += 1
    return sizes


def fill_tiles(
    const index_t[::1] indptr, const index_t[::1] indices, const float[::1] counts,
    const int64_t[::1] paraphrase_starts, const int32_t[::1] paraphrases,
    int32_t group, int64_t[::1] cursors, cells, float x_max, float power,
):
    """Write one word group's cells to their tiles, at `cursors`. Return the count of paraphrase cells."""
    cdef uint8_t[::1] is_paraphrase = np.zeros(indptr.shape[0], np.uint8)
    cdef Cell *first_cell = <Cell *>get_address(cells)
    cdef Cell *cell
    cdef int32_t group_count = cursors.shape[0], context
    cdef int64_t word = group, i, pair_count = 0
    cdef float log_max = logf(x_max)
    with nogil:
        while word < indptr.shape[0] - 1:
            for i in range(paraphrase_starts[word], paraphrase_starts[word + 1]):
                is_paraphrase[paraphrases[i]] = True
            for i in range(indptr[word], indptr[word + 1]):
                context = indices[i]
                cell = first_cell + cursors[context % group_count]
                cursors[context % group_count] += 1
                cell.word, cell.context = word // group_count, context // group_count
                cell.log_count = logf(counts[i])
                cell.weight = expf(power * min(cell.log_count - log_max, <float>0))
                cell.weight *= 1 - 2 * is_paraphrase[context]
                pair_count += is_paraphrase[context]
            for i in range(paraphrase_starts[word], paraphrase_starts[word + 1]):
                is_paraphrase[paraphrases[i]] = False
            word += group_count
    return pair_count
