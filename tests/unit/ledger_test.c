#include "reindex/ledger.h"
#include "unit.h"

/* A story is words of three letters, and then perhaps a dot for the end of a round. The first is N
 * for a live change that is news, O for one that the source has, P for a message that was parked,
 * and C for a copy. The second begins the op, or is - for none. The third stands for the body. A
 * fourth makes it the entry of a `where` itself. */
static void tell(struct ledger *ledger, struct text written, int64_t at)
{
    const char *word = written.data;
    const bool is_copy = word[0] == 'C';
    struct journal_entry entry = {
        .id = written.size > 3 ? TEXT("terms") : TEXT("7"),
        .fields = written.size > 3 ? TEXT("seller") : TEXT(""),
        .outcome = text_of(is_copy          ? OUTCOME_COPIED
                           : word[0] == 'P' ? "parked"
                                            : "stored"),
        .version = UNVERSIONED,
        .origin = {.arrival = {.at = at, .not_before = at, .receiver = is_copy ? 2 : 1},
                   .hash = (uint32_t)word[2]}};
    for (enum operation_kind kind = OPERATION_INDEX; kind <= OPERATION_DELETE; kind++)
        if (operation_name(kind)[0] == word[1])
            entry.op = text_of(operation_name(kind));
    for (int again = 0; again < 2; again++)
        ledger_add(ledger, &entry, word[0] == 'N');
}

static int end_round(struct ledger *ledger, bool is_last)
{
    struct error error;
    struct due_document due;
    assert_true(ledger_settle(ledger, is_last, &error));
    const int count = (int)ledger->due_count;
    if (count > 0) {
        assert_true(ledger_take(ledger, &due, &error));
        assert_text(due.id, "7");
    }
    ledger_begin_read(ledger);
    return count;
}

/* How often the document is carried. */
static int count_carried(const char *story, bool is_resumed)
{
    struct ledger ledger = {.is_resumed = is_resumed};
    int count = 0;
    int64_t at = 0;
    for (struct text rest = text_of(story); rest.size > 0;) {
        const struct text word = text_cut(&rest, ' ');
        if (text_is(word, "."))
            count += end_round(&ledger, false);
        else
            tell(&ledger, word, ++at);
    }
    count += end_round(&ledger, true);
    ledger_free(&ledger);
    return count;
}

TEST(only_what_a_catchup_has_missed_is_carried)
{
    static const struct {
        const char *story;
        int carried;
    } cases[] = {
        {"Nia", 1},
        {"Nia Cia", 0},
        {"Cia Cib", 0},
        {"Nia . Cia", 0},           /* The copy was yet to be applied. */
        {"Nia Cia Nda", 1},         /* A delete with the same body. */
        {"Nia Cia Nib Cib Nia", 1}, /* The same message again, not copied. */
        {"Nia Nib Cib", 0},         /* A later copy replaces it, */
        {"Nia Nub Cub", 1},         /* but an update does not, */
        {"Nda Ncb Ccb", 1},         /* nor a create. */
        {"Nia C-a", 0},             /* The rebuild's rules skip it. */
        {"Pia Cia Nia", 1},         /* The copy was that of the parked message. */
        {"Nua Nuaw", 1},
        {"Nua Nuaw Cuaw", 0},     /* Only the live index had a match, */
        {"Nib Nda Ndaw Cdaw", 1}, /* or had one by a change that was missed. */
        {"Oia", 0},
        {"Oia Oib Cia", 1},     /* The copy has undone a later change. */
        {"Nia . . Cib", 2},     /* A copy may have undone what was carried. */
        {"Nia Cib . . Nib", 2}, /* What was carried has undone a copy. */
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (count_carried(cases[i].story, false) != cases[i].carried)
            fail_msg("%s", cases[i].story);
    assert_int_equal(count_carried("Nia Cib Nib", true), 1);
}

TEST(a_refused_document_counts_once_and_only_until_it_is_taken)
{
    struct ledger ledger = {0};
    for (int i = 0; i < 2; i++)
        ledger_note_write(&ledger, TEXT("7"), TEXT(""), true);
    ledger_note_write(&ledger, TEXT("8"), TEXT(""), false);
    assert_int_equal(ledger.refused_count, 1);
    ledger_note_write(&ledger, TEXT("7"), TEXT(""), false);
    assert_int_equal(ledger.refused_count, 0);
    ledger_free(&ledger);
}
