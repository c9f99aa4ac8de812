"""Fast tests of whether a list, a dict or the rows of a matrix have changed."""
import numpy as np

from cpython.dict cimport PyDict_Next
from cpython.list cimport PyList_GET_ITEM
from cpython.object cimport PyObject
from libc.stdint cimport uint32_t, uint64_t


def has_same_items(list now, list before):
    """Compare the items by identity, without dereferencing them."""
    cdef Py_ssize_t i
    if len(now) != len(before):
        return False
    for i in range(len(now)):
        if PyList_GET_ITEM(now, i) != PyList_GET_ITEM(before, i):
            return False
    return True


def has_same_entries(now, list keys, list values):
    """Compare the keys and values of the dict `now` with these lists, by identity."""
    cdef Py_ssize_t i = 0, position = 0
    cdef PyObject *key
    cdef PyObject *value
    if not len(now) == len(keys) == len(values):
        return False
    while PyDict_Next(now, &position, &key, &value):
        if key != PyList_GET_ITEM(keys, i) or value != PyList_GET_ITEM(values, i):
            return False
        i += 1
    return True


def compute_row_checksums(matrix):
    """Return a 64-bit checksum for each row, which changes when any one of its elements changes."""
    cdef const uint32_t[:, ::1] bits = np.ascontiguousarray(matrix, np.float32).view(np.uint32)
    result = np.zeros(bits.shape[0], np.uint64)
    cdef uint64_t[::1] sums = result
    cdef uint64_t total
    cdef uint32_t factor
    cdef Py_ssize_t row, column
    with nogil:
        for row in range(bits.shape[0]):
            total, factor = 0, 0x9E3779B9U
            for column in range(bits.shape[1]):
                total += <uint64_t>bits[row, column] * factor
                factor += 0x3C6EF372U  # it stays odd, and so is never 0
            sums[row] = total
    return result
