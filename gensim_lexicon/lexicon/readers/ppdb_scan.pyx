"""Extracts four fields from each PPDB line without decoding its feature list, which is most of the line."""

from libc.string cimport memchr, memcmp

cdef enum:
    MAX_FIELDS = 6

ctypedef struct Span:
    const char* start
    const char* end

cdef const char* SCORE_PREFIX = b"PPDB2.0Score="
cdef Py_ssize_t SCORE_PREFIX_LENGTH = len(SCORE_PREFIX)


def scan_lines(bytes block):
    """Return the phrases, paraphrases, scores and relations in complete lines, and the number of lines.

    Scores and relations are strings, or None where a line has none. Empty lines and syntactic rules
    are skipped.
    """
    cdef list phrases = [], paraphrases = [], scores = [], relations = []
    cdef Span fields[MAX_FIELDS]
    cdef Span remainder = Span(<const char*>block, <const char*>block + len(block))
    cdef Span line
    cdef Py_ssize_t line_count = 0, field_count
    while remainder.start < remainder.end:
        line = Span(remainder.start, find_character(remainder, c"\n"))
        remainder.start = line.end + 1
        line_count += 1
        line = strip_span(line)
        if line.start == line.end:
            continue
        field_count = split_fields(line, fields)
        if not 5 <= field_count <= MAX_FIELDS:
            raise ValueError(
                f"found {field_count} fields; expected 5 or 6, delimited by |||, in UTF-8 with LF or CRLF"
            )
        if has_nonterminal(fields[1]):
            continue
        phrases.append(decode_span(fields[1]))
        paraphrases.append(decode_span(fields[2]))
        scores.append(extract_score(fields[3]))
        relations.append(decode_span(fields[5]) if field_count == MAX_FIELDS else None)
    return (phrases, paraphrases, scores, relations), line_count


cdef inline const char* find_character(Span span, char character) noexcept:
    """Return a pointer to the first occurrence of `character`, or the end of the span."""
    cdef const char* found = <const char*>memchr(span.start, character, span.end - span.start)
    return found if found else span.end


cdef inline bint is_space(char character) noexcept:
    return <unsigned char>character <= c" "


cdef inline Span strip_span(Span span) noexcept:
    while span.start < span.end and is_space(span.start[0]):
        span.start += 1
    while span.start < span.end and is_space((span.end - 1)[0]):
        span.end -= 1
    return span


cdef inline str decode_span(Span span):
    return span.start[:span.end - span.start].decode("utf-8")


cdef Py_ssize_t split_fields(Span line, Span* fields) noexcept:
    """Count a line's fields, and store the first MAX_FIELDS. Feature names contain single bars."""
    cdef Py_ssize_t field_count = 0
    cdef const char* bar = line.start
    while True:
        bar = find_character(Span(bar, line.end), c"|")
        if bar < line.end and (line.end - bar < 3 or memcmp(bar, b"|||", 3) != 0):
            bar += 1
            continue
        if field_count < MAX_FIELDS:
            fields[field_count] = strip_span(Span(line.start, bar))
        field_count += 1
        if bar == line.end:
            return field_count
        bar += 3
        line.start = bar


cdef bint has_nonterminal(Span phrase) noexcept:
    """Return whether a phrase contains a nonterminal such as [NP/NP,1]."""
    cdef const char* cursor = find_character(phrase, c"[")
    while phrase.end - cursor >= 3:
        if cursor[0] == c"," and c"0" <= cursor[1] <= c"9" and cursor[2] == c"]":
            return True
        cursor += 1
    return False


cdef str extract_score(Span features):
    cdef const char* end
    while features.end - features.start >= SCORE_PREFIX_LENGTH:
        end = find_character(features, c" ")
        if memcmp(features.start, SCORE_PREFIX, SCORE_PREFIX_LENGTH) == 0:
            return decode_span(Span(features.start + SCORE_PREFIX_LENGTH, end))
        features.start = end + 1
    return None
