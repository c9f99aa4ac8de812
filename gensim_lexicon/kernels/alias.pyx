"""Walker's alias method, which samples from a discrete distribution in constant time."""
import numpy as np

from libc.stdint cimport int64_t, uint32_t


def build_alias_table(weights):
    """Return a (threshold, alias) row for each weight.

    To sample, draw a row uniformly. The result is its index if a random uint32 is below its threshold, and
    its alias otherwise.
    """
    cdef double[::1] mass = weights * (len(weights) / weights.sum())
    cdef int64_t size = mass.shape[0], small, large = 0, row
    result = np.zeros((size, 2), np.uint32)
    result[:, 1] = np.arange(size)
    cdef uint32_t[:, ::1] table = result
    with nogil:
        for row in range(size):
            small = row
            # Fill an underfull row from an overfull one. If that becomes underfull and the scan has already
            # passed it, fill it next.
            while small <= row and mass[small] < 1 and table[small, 1] == small:
                while large < size and mass[large] < 1:
                    large += 1
                if large == size:
                    break
                table[small, 0] = <uint32_t>(mass[small] * 4294967295.0)
                table[small, 1] = large
                mass[large] -= 1 - mass[small]
                small = large
    return result
