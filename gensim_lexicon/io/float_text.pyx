"""Converts float32 vectors to and from decimal text.

An integer below 2**53 and a power of ten up to 10**22 are both exact as doubles, so their quotient is the
correctly rounded value of a decimal (Clinger 1990). Other numbers fall back to Python's conversion.
"""

from cpython.conversion cimport PyOS_string_to_double
from libc.math cimport fabs, floor, log10, rint, signbit
from libc.stdint cimport uint64_t

cdef enum:
    MAX_DECIMALS = 22
    MAX_NUMBER_BYTES = 32  # in the output of format_row

cdef double POWERS_OF_TEN[MAX_DECIMALS + 1]
POWERS_OF_TEN[:] = [float("1e%d" % exponent) for exponent in range(MAX_DECIMALS + 1)]


def parse_row(bytes line, float[::1] row):
    """Parse the trailing fields of `line` into `row`, right to left, until it is full or a field is invalid.

    Returns the number of parsed fields, and the offset of the leftmost one.
    """
    cdef const char* text = line
    cdef Py_ssize_t start = len(line), count = 0, field_start, stop
    while count < row.shape[0]:
        stop = start
        while stop and is_whitespace(text[stop - 1]):
            stop -= 1
        field_start = stop
        while field_start and not is_whitespace(text[field_start - 1]):
            field_start -= 1
        if field_start == stop:
            break
        if not parse_number(text + field_start, text + stop, &row[row.shape[0] - 1 - count]):
            break
        start, count = field_start, count + 1
    return count, start


cdef inline bint is_whitespace(char character) noexcept:
    return character == c" " or character == c"\t" or character == c"\n" or character == c"\r"


cdef inline bint parse_number(const char* start, const char* stop, float* value) except -1:
    cdef const char* cursor = start + (start[0] == c"-")
    cdef const char* decimal_point = NULL
    cdef uint64_t significand = 0
    cdef int digit_count = 0
    while cursor < stop and digit_count < 19:  # more could overflow
        if c"0" <= cursor[0] <= c"9":
            significand = 10 * significand + (cursor[0] - c"0")
            digit_count += 1
        elif cursor[0] == c"." and not decimal_point:
            decimal_point = cursor
        else:
            break
        cursor += 1
    if cursor < stop or not digit_count or significand >> 53:
        return parse_with_python(start, stop, value)
    cdef Py_ssize_t decimals = stop - decimal_point - 1 if decimal_point else 0
    value[0] = <float>(significand / POWERS_OF_TEN[decimals]) * (-1 if start[0] == c"-" else 1)
    return True


cdef bint parse_with_python(const char* start, const char* stop, float* value) except -1:
    cdef char* end
    try:
        value[0] = <float>PyOS_string_to_double(start, &end, NULL)
    except ValueError:
        return False
    return end == stop


def format_row(const float[::1] row):
    """Format each value after a space, with enough precision to round-trip exactly."""
    cdef bytearray text = bytearray(MAX_NUMBER_BYTES * row.shape[0])
    cdef char* start = text
    cdef char* cursor = start
    cdef Py_ssize_t column
    for column in range(row.shape[0]):
        cursor[0] = c" "
        cursor = format_number(row[column], cursor + 1)
    return start[:cursor - start]


cdef inline char* format_number(float value, char* cursor) except NULL:
    cdef double magnitude = fabs(value)
    cdef char character
    if magnitude and not 1e-12 <= magnitude < 1e5:
        for character in <bytes>(b"%.8e" % value):
            cursor[0] = character
            cursor += 1
        return cursor
    # Start from 6 significant figures. 9 always identify a float32.
    cdef int decimals = 5 - <int>floor(log10(magnitude)) if magnitude else 1
    while <float>(rint(magnitude * POWERS_OF_TEN[decimals]) / POWERS_OF_TEN[decimals]) != magnitude:
        decimals += 1
    cursor[0] = c"-"
    cursor += signbit(value) != 0
    return format_decimal(<uint64_t>rint(magnitude * POWERS_OF_TEN[decimals]), decimals, cursor)


cdef inline char* format_decimal(uint64_t significand, int decimals, char* cursor) noexcept:
    """Write significand / 10**decimals, and return a pointer to the end of the output."""
    cdef char reversed_digits[MAX_NUMBER_BYTES]
    cdef int digit_count = 0
    while decimals > 1 and significand % 10 == 0:
        significand, decimals = significand // 10, decimals - 1
    while significand or digit_count <= decimals:
        reversed_digits[digit_count] = c"0" + significand % 10
        significand, digit_count = significand // 10, digit_count + 1
    while digit_count:
        if digit_count == decimals:
            cursor[0] = c"."
            cursor += 1
        digit_count -= 1
        cursor[0] = reversed_digits[digit_count]
        cursor += 1
    return cursor
