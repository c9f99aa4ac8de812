/* SIMD primitives on rows of floats.
 *
 * LANES is the number of floats in a SIMD vector; 1 gives scalar loops for any C compiler. Rows need no
 * alignment, and must hold at least LANES floats.
 *
 * The loops also prefetch rows that were queued for later use, which overlaps memory latency with arithmetic.
 */
#include <stdint.h>
#include <string.h>

#if LANES > 1
typedef float vec __attribute__((vector_size(4 * LANES), aligned(4)));
typedef float quad __attribute__((vector_size(16), aligned(4)));
#define INLINE static inline __attribute__((always_inline))
#define OUTLINED static __attribute__((noinline, unused))
/* Prefetch for writing, so that a cache line that another core owns is not requested again at the store. */
#define PREFETCH(address) __builtin_prefetch(address, 1)
#define PREFETCH_TO_READ(address) __builtin_prefetch(address, 0)
#define UNROLLED(i, count) _Pragma("GCC unroll 16") for (int i = 0; i < count; i++)
#else
typedef float vec;
#define INLINE static inline
#define OUTLINED static inline
#define PREFETCH(address) (void)(address)
#define PREFETCH_TO_READ PREFETCH
#define UNROLLED(i, count) for (int i = 0; i < count; i++)
#endif

/* Without this, GCC loads a value again for each use. */
#if defined(__AVX2__) && LANES == 8
#define KEEP_IN_REGISTER(value) __asm__("" : "+v"(value))
#else
#define KEEP_IN_REGISTER(value) (void)0
#endif
#define AT(address) (*(vec *)(address))

/* Hides how an address was computed. GCC would otherwise keep each vector's offset in its own stack slot. */
INLINE vec *as_vectors(const float *address) {
#if LANES > 1
    __asm__("" : "+r"(address));
#endif
    return (vec *)address;
}

#define LINE_FLOATS 16
#define MINIBATCH_SIZE 4
#define MAX_PREFETCHES 64

typedef struct {
    int64_t vector_size;                         /* floats in a row */
    const float *prefetches[MAX_PREFETCHES + 1]; /* a stack of rows; entry 0 is a sentinel */
    int64_t pending_count;
} SimdState;

INLINE void queue_prefetch(SimdState *simd, const float *row) {
    simd->pending_count += simd->pending_count < MAX_PREFETCHES;
    simd->prefetches[simd->pending_count] = row;
}

INLINE const float *pop_prefetch(SimdState *simd) {
    const float *row = simd->prefetches[simd->pending_count];
    simd->pending_count -= simd->pending_count > 0;
    return row;
}

typedef struct {
    const float **rows;
    int64_t count;
} Prefetches;

INLINE Prefetches pop_prefetches(SimdState *simd, int64_t max_count) {
    const int64_t count = simd->pending_count < max_count ? simd->pending_count : max_count;
    simd->pending_count -= count;
    return (Prefetches){simd->prefetches + 1 + simd->pending_count, count};
}

static const float TAIL_MASK[32] = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0,
                               1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};

/* Runs the statements at each offset i of a row. A partial tail is processed first, by a vector
 * that overlaps the previous one, with `mask` 0 in the overlapping lanes. Elsewhere `mask` is 1. */
#define FOR_VECTORS(...) { \
    const int64_t vector_size = simd->vector_size, tail = vector_size & (LANES - 1); \
    if (tail) { \
        const int64_t i = vector_size - LANES; \
        const vec mask = AT(TAIL_MASK + 16 - LANES + tail); \
        (void)mask; \
        __VA_ARGS__ \
    } \
    for (int64_t i = 0; i < vector_size - tail; i += LANES) { \
        const float mask = 1; \
        (void)mask; \
        __VA_ARGS__ \
    } \
}

/* Applies one shuffle to each group of four lanes. Indices 0 to 3 select from a, and 4 to 7 from b. */
#define LANE_INDEX(p, group) (4 * group + (p < 4 ? p : p - 4 + LANES))
#define GROUP(g, p, q, r, s) LANE_INDEX(p, g), LANE_INDEX(q, g), LANE_INDEX(r, g), LANE_INDEX(s, g)
#define GROUPS_4(...) GROUP(0, __VA_ARGS__)
#define GROUPS_8(...) GROUPS_4(__VA_ARGS__), GROUP(1, __VA_ARGS__)
#define GROUPS_16(...) GROUPS_8(__VA_ARGS__), GROUP(2, __VA_ARGS__), GROUP(3, __VA_ARGS__)
#define GROUPS_OF(lanes) GROUPS_##lanes
#define GROUPS(lanes) GROUPS_OF(lanes)
#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, GROUPS(LANES)(__VA_ARGS__))
#else
#define SHUFFLE(a, b, ...) \
    __builtin_shuffle(a, b, (int __attribute__((vector_size(4 * LANES)))){GROUPS(LANES)(__VA_ARGS__)})
#endif

/* totals[j] = the horizontal sum of sums[j]. */
INLINE void sum_lanes(float *totals, const vec sums[MINIBATCH_SIZE]) {
#if LANES > 1
    const vec a = SHUFFLE(sums[0], sums[1], 0, 4, 1, 5) + SHUFFLE(sums[0], sums[1], 2, 6, 3, 7);
    const vec b = SHUFFLE(sums[2], sums[3], 0, 4, 1, 5) + SHUFFLE(sums[2], sums[3], 2, 6, 3, 7);
    const vec groups = SHUFFLE(a, b, 0, 1, 4, 5) + SHUFFLE(a, b, 2, 3, 6, 7);
    quad parts[LANES / 4];
    memcpy(parts, &groups, sizeof parts);
    UNROLLED(k, LANES / 4 - 1) parts[0] += parts[k + 1];
    *(quad *)totals = parts[0];
#else
    memcpy(totals, sums, MINIBATCH_SIZE * sizeof(float));
#endif
}

/* Rows per input that are scored in one pass, limited by the registers available for accumulators. */
#define TILE_SIZE (LANES == 16 ? 5 : 3)

/* Scores each input against its own row in `targets`, if `has_targets`, and `count` shared rows. */
INLINE void score_tile(SimdState *simd, float *scores, float **x, const int has_targets, float **targets,
                       const int count, float **shared) {
    const float *prefetch_row = pop_prefetch(simd);
    vec sums[TILE_SIZE][MINIBATCH_SIZE];
    UNROLLED(r, has_targets + count) UNROLLED(j, MINIBATCH_SIZE) sums[r][j] = (vec){0};
    PREFETCH(prefetch_row + simd->vector_size - 1);
    FOR_VECTORS(
        PREFETCH(prefetch_row + i);
        vec rows[TILE_SIZE];
        UNROLLED(r, count) {
            rows[r] = AT(shared[r] + i) * mask;
            KEEP_IN_REGISTER(rows[r]);
        }
        UNROLLED(j, MINIBATCH_SIZE) {
            vec input = AT(x[j] + i);
            if (has_targets + count > 1) KEEP_IN_REGISTER(input);
            if (has_targets) sums[0][j] += input * mask * AT(targets[j] + i);
            UNROLLED(r, count) sums[has_targets + r][j] += input * rows[r];
        }
    )
    UNROLLED(r, has_targets + count) sum_lanes(scores + MINIBATCH_SIZE * r, sums[r]);
}

/* Scores four inputs `x` at once, so that each load feeds several multiplications. The scores come in groups of
 * four: first each input's with its own row in `targets`, and then those with each of the `shared` rows. */
OUTLINED void score_minibatch(SimdState *simd, float *scores, float **x, float **targets, float **shared,
                                   int64_t count) {
    int64_t r = count < TILE_SIZE - 1 ? 0 : TILE_SIZE - 1;
    if (r) score_tile(simd, scores, x, 1, targets, TILE_SIZE - 1, shared);
    else score_tile(simd, scores, x, 1, targets, 0, shared);
#define SCORE_SHARED(size) \
    for (; r + size <= count; r += size) \
        score_tile(simd, scores + MINIBATCH_SIZE * (1 + r), x, 0, targets, size, shared + r);
    SCORE_SHARED(TILE_SIZE) SCORE_SHARED(2) SCORE_SHARED(1)
}

/* Scores one input. Reads `rows` and writes `scores` up to the next multiple of four. */
static inline void score_single(SimdState *simd, float *scores, float *x, float **rows, int64_t count) {
    for (int64_t r = 0; r < count; r += MINIBATCH_SIZE) score_tile(simd, scores + r, rows + r, 0, rows, 1, &x);
}

/* A strip is up to STRIP_SIZE adjacent vectors of a row, limited by the registers available for accumulators.
 * A strip function takes the offset i and a constant count of `vectors`. The last vector may be a partial tail,
 * which overlaps the previous one. */
#define STRIP_SIZE 13
#define FOR_STRIPS(function, ...) { \
    int64_t i = 0; \
    for (; i + (STRIP_SIZE - 1) * LANES < simd->vector_size; i += STRIP_SIZE * LANES) \
        function(simd, i, STRIP_SIZE, __VA_ARGS__); \
    const int64_t remaining = (simd->vector_size - i + LANES - 1) / LANES; \
    UNROLLED(v, STRIP_SIZE - 1) if (remaining == v + 1) function(simd, i, v + 1, __VA_ARGS__); \
}
#define START_STRIP \
    const int last = vectors - 1; \
    const int64_t excess = i + vectors * LANES - simd->vector_size, overlap = excess > 0 ? excess : 0; \
    vec sums[STRIP_SIZE]; \
    UNROLLED(v, vectors) sums[v] = (vec){0};
#define IN_ROW(row, v) as_vectors((row) + ((v) == last ? i - overlap : i))[v]
#define PREFETCH_STRIP(row) { \
    UNROLLED(v, vectors) if (v * LANES % LINE_FLOATS == 0) PREFETCH(as_vectors(row + i) + v); \
    PREFETCH((float *)(&IN_ROW(row, last) + 1) - 1); \
}

/* Replaces each vector `old` of a strip, at index v. The tail and the vector that it overlaps are both loaded
 * before either is stored, so they agree. A tail that overlaps the previous strip keeps those lanes. */
#define REPLACE_STRIP(row, ...) { \
    vec end; \
    { \
        const int v = last; \
        const vec old = IN_ROW(row, v), mask = AT(TAIL_MASK + 16 - overlap); \
        end = (__VA_ARGS__); \
        if (!last) IN_ROW(row, v) = mask * end + (1 - mask) * old; \
    } \
    UNROLLED(v, last) { \
        vec old = IN_ROW(row, v); \
        KEEP_IN_REGISTER(old); \
        if (v == last - 1) IN_ROW(row, last) = end; \
        IN_ROW(row, v) = (__VA_ARGS__); \
    } \
}

INLINE void update_strip(SimdState *simd, int64_t i, const int vectors, float *x, float accumulate, float gain,
                         float **rows, int64_t frozen_count, int64_t count, const float *weights,
                         Prefetches prefetches) {
    START_STRIP
    for (int64_t r = 0; r < frozen_count; r++) {
        if (r < prefetches.count) PREFETCH_STRIP(prefetches.rows[r])
        UNROLLED(v, vectors) sums[v] += weights[r] * IN_ROW(rows[r], v);
    }
    for (int64_t r = frozen_count; r < count; r++) {
        if (r < prefetches.count) PREFETCH_STRIP(prefetches.rows[r])
        float *const row = rows[r];
        const float weight = weights[r];
        REPLACE_STRIP(row, sums[v] += weight * old, old + weight * IN_ROW(x, v))
    }
    REPLACE_STRIP(x, accumulate * old + gain * sums[v])
}

/* Adds weight * x to each row but the first `frozen_count`. The error is `gain` * the sum of weight * row.
 * It is added to `x` if `accumulate` is 1, and overwrites `x` if it is 0. */
OUTLINED void update_rows(SimdState *simd, float *x, float accumulate, float gain, float **rows,
                                 int64_t frozen_count, int64_t count, const float *weights) {
    const Prefetches prefetches = pop_prefetches(simd, count);
    FOR_STRIPS(update_strip, x, accumulate, gain, rows, frozen_count, count, weights, prefetches)
}

INLINE void scatter_strip(SimdState *simd, int64_t i, const int vectors, float *x, float accumulate,
                          const float *error, float **rows, int64_t count, const float *weights) {
    START_STRIP
    UNROLLED(v, vectors) sums[v] = IN_ROW(x, v);
    for (int64_t r = 0; r < count; r++) {
        float *const row = rows[r];
        const float weight = weights[r];
        REPLACE_STRIP(row, old + weight * sums[v])
    }
    REPLACE_STRIP(x, accumulate * old + IN_ROW(error, v))
}

/* `update_rows` with an `error` that was computed beforehand. */
OUTLINED void scatter_rows(SimdState *simd, float *x, float accumulate, const float *error, float **rows,
                           int64_t count, const float *weights) {
    FOR_STRIPS(scatter_strip, x, accumulate, error, rows, count, weights)
}

INLINE void sum_strip(SimdState *simd, int64_t i, const int vectors, float *out, float scale, float **rows,
                      int64_t count, Prefetches prefetches) {
    START_STRIP
    for (int64_t r = 0; r < count; r++) {
        if (r < prefetches.count) PREFETCH_STRIP(prefetches.rows[r])
        UNROLLED(v, vectors) sums[v] += IN_ROW(rows[r], v);
    }
    UNROLLED(v, vectors) IN_ROW(out, v) = scale * sums[v];
}

/* out = scale * the sum of the rows. */
OUTLINED void sum_rows(SimdState *simd, float *out, float scale, float **rows, int64_t count) {
    const Prefetches prefetches = pop_prefetches(simd, count);
    FOR_STRIPS(sum_strip, out, scale, rows, count, prefetches)
}

typedef struct {
    int32_t start, stop;
} Window;

/* Windows that slide over a sequence of rows, one position at a time. A window's sum is the difference of two
 * prefix sums, so its cost does not depend on the window size. */
typedef struct {
    float **rows;
    int64_t length;
    const Window *windows;
    int64_t first_center, count, radius; /* of the first window; window count; maximum distance from a center */
    float **totals;                      /* one row per window */
    const float *scales;                 /* one per window */
    float *ring;                         /* `ring_size` strips, a power of two above 2 * radius + 1 */
    int64_t ring_size;
} SlidingWindows;

#define IN_RING(index, v) as_vectors(s.ring + ((index) & (s.ring_size - 1)) * (vectors * LANES))[v]
#define WINDOW_SUM (IN_RING(window.stop, v) - IN_RING(window.start, v) - IN_ROW(center, v))
#define WINDOW_PREFETCH_DISTANCE 4

INLINE void slide_strip(SimdState *simd, int64_t i, const int vectors, SlidingWindows s, int accumulate) {
    START_STRIP
    UNROLLED(v, vectors) IN_RING(0, v) = (vec){0};
    for (int64_t t = 0, p = 0; t < s.count; t++) {
        const Window window = s.windows[t];
        const float *const center = s.rows[s.first_center + t], scale = s.scales[t];
        float *const total = s.totals[t];
        for (; p <= s.first_center + t + s.radius && p < s.length; p++) {
            const float *const row = s.rows[p];
            /* The strips of long rows are too far apart for the hardware prefetcher. */
            if (p + WINDOW_PREFETCH_DISTANCE < s.length) PREFETCH_STRIP(s.rows[p + WINDOW_PREFETCH_DISTANCE])
            UNROLLED(v, vectors) IN_RING(p + 1, v) = sums[v] += IN_ROW(row, v);
        }
        if (t + WINDOW_PREFETCH_DISTANCE < s.count) PREFETCH_STRIP(s.totals[t + WINDOW_PREFETCH_DISTANCE])
        if (accumulate) REPLACE_STRIP(total, old + scale * WINDOW_SUM)
        else UNROLLED(v, vectors) IN_ROW(total, v) = scale * WINDOW_SUM;
    }
}

/* Multiplies scales[t] by the sum of the rows in window t, less the row at its center. The result is added to
 * totals[t] if `accumulate` is 1, and overwrites it if it is 0. */
OUTLINED void sum_windows(SimdState *simd, SlidingWindows s, int accumulate) {
    if (accumulate) FOR_STRIPS(slide_strip, s, 1)
    else FOR_STRIPS(slide_strip, s, 0)
}

/* out += scale * row. */
static inline void add_scaled_row(SimdState *simd, float *out, const float *row, float scale) {
    FOR_VECTORS(AT(out + i) += scale * mask * AT(row + i);)
}

/* Adds weight * (local - synced) to `shared`, and copies the result to `local` and `synced`. */
static inline void sync_row(SimdState *simd, float *shared, float *local, float *synced, float weight) {
    FOR_VECTORS(
        AT(local + i) = AT(synced + i) = AT(shared + i) += weight * (AT(local + i) - AT(synced + i));
    )
}
