#include "common/net/secrets.h"

#include "aws/replies.h"
#include "unit.h"

TEST(a_secret_is_found_whole_however_short_and_by_a_long_piece)
{
    const struct text secrets = TEXT("\npw1\nFwoGZXIvYXdz/EJr=\n");
    assert_true(secrets_are_quoted(secrets, TEXT("wrong password pw1")));
    assert_true(secrets_are_quoted(secrets, TEXT("token FwoGZXIvYXdz\\/...")));
    assert_false(secrets_are_quoted(secrets, TEXT("token FwoGZXIvYXd, password pw")));
}

TEST(the_short_key_of_an_emulator_is_no_secret)
{
    struct buffer secrets = {0};
    aws_append_secrets(&secrets, &(struct aws_key){.id = "test", .secret = "8-bytes!"});
    assert_false(secrets_are_quoted(buffer_text(&secrets), TEXT("no such index [test]")));
    assert_true(secrets_are_quoted(buffer_text(&secrets), TEXT("signed with 8-bytes!")));
    buffer_free(&secrets);
}
