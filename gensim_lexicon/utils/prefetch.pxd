"""A hint to load the cache line at an address. It does nothing where the compiler has no such builtin."""

cdef extern from *:
    """
    #if defined(__GNUC__) || defined(__clang__)
    #define prefetch __builtin_prefetch
    #else
    #define prefetch(address)
    #endif
    """
    void prefetch(const void *address) noexcept nogil
