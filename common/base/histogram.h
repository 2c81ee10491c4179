/* Counts of values by size. A zeroed one is empty. */
#ifndef COMMON_BASE_HISTOGRAM_H
#define COMMON_BASE_HISTOGRAM_H

#include <stddef.h>
#include <stdint.h>

#define HISTOGRAM_BUCKETS 16

struct histogram {
    uint64_t buckets[HISTOGRAM_BUCKETS]; /* Not cumulative: a value counts in one bucket at most. */
    uint64_t count;
    double sum; /* An integer would overflow: an age of years, in microseconds, may come thousands
                   of times. */
};

/* 1, 2, 5, 10, 20, 50 and so on, times `unit`. */
static inline int64_t histogram_bound(size_t bucket, int64_t unit)
{
    for (; bucket >= 3; bucket -= 3)
        unit *= 10;
    return unit * (bucket == 2 ? 5 : (int64_t)bucket + 1);
}

static inline void histogram_add(struct histogram *histogram, int64_t value, int64_t unit)
{
    size_t bucket = 0;
    for (; bucket < HISTOGRAM_BUCKETS && value > 5 * unit; unit *= 10)
        bucket += 3;
    bucket += (size_t)(value > unit) + (size_t)(value > 2 * unit);
    if (bucket < HISTOGRAM_BUCKETS)
        histogram->buckets[bucket]++;
    histogram->count++;
    histogram->sum += (double)value;
}

#endif
