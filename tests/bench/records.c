/* records QUEUE INDEX COUNT: prints the journal's records, one a line, of a consumer that has just
 * stored the ids from 0 to COUNT - 1 in full batches. */
#include <stdio.h>
#include <stdlib.h>

#include "common/os/clock.h"
#include "journal/record.h"

#define BATCH 1000
#define LIFETIME (3600 * SECOND)

static void print_record(struct journal_entry *entry, int64_t first, int64_t end)
{
    struct journal_record record = {0};
    struct buffer id = {0}, line = {0};
    struct arrival *arrival = &entry->origin.arrival;
    entry->time = clock_wall();
    for (int64_t number = first; number < end; number++) {
        id.size = 0;
        buffer_append_integer(&id, number);
        entry->id = buffer_text(&id);
        entry->origin.hash = (uint32_t)text_hash(entry->id, 1);
        arrival->at = arrival->not_before = entry->time + number - end;
        journal_record_add(&record, entry);
    }
    journal_record_write(&record, entry->time, LIFETIME, true, &line);
    puts(buffer_string(&line));
    journal_record_free(&record);
    buffer_free(&id);
    buffer_free(&line);
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return EXIT_FAILURE;
    const int64_t count = strtoll(argv[3], NULL, 10);
    struct journal_entry entry = {.by = text_of(argv[1]),
                                  .index = text_of(argv[2]),
                                  .op = TEXT("index"),
                                  .outcome = TEXT("stored"),
                                  .version = UNVERSIONED,
                                  .origin.arrival = {.receiver = 1, .series = clock_wall()}};
    for (int64_t first = 0; first < count; first += BATCH)
        print_record(&entry, first, SMALLER(first + BATCH, count));
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
