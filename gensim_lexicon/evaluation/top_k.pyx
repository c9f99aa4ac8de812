"""Keeps the largest values of each row of a matrix that arrives in blocks of columns."""

from cython cimport floating
from libc.stdint cimport int64_t


cdef enum:
    GROUP_SIZE = 32  # columns that one vectorized comparison rejects together


def update_top_k(
    const floating[:, ::1] block, int64_t first_column, floating[:, ::1] top_values,
    int64_t[:, ::1] top_columns,
):
    """Merge `block` into `top_values`, which is descending in each row. Ties keep the earlier column."""
    cdef int64_t row, group, column, end, last = top_values.shape[1] - 1
    cdef int exceeds_minimum
    cdef floating minimum
    with nogil:
        for row in range(block.shape[0]):
            for group in range((block.shape[1] + GROUP_SIZE - 1) // GROUP_SIZE):
                end = min((group + 1) * GROUP_SIZE, block.shape[1])
                minimum, exceeds_minimum = top_values[row, last], 0
                for column in range(group * GROUP_SIZE, end):
                    exceeds_minimum |= block[row, column] > minimum
                for column in range(group * GROUP_SIZE, end if exceeds_minimum else 0):
                    if block[row, column] > top_values[row, last]:
                        insert_value(
                            &top_values[row, 0], &top_columns[row, 0], last, block[row, column],
                            first_column + column,
                        )


cdef inline void insert_value(
    floating *values, int64_t *columns, int64_t index, floating value, int64_t column
) noexcept nogil:
    """Overwrite the entry at `index`, which is the last, and restore the descending order."""
    while index and values[index - 1] < value:
        values[index], columns[index] = values[index - 1], columns[index - 1]
        index -= 1
    values[index], columns[index] = value, column
