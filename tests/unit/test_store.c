/* Transactions inside transactions. */
#include "store/sql.h"
#include "unit.h"

static void nothing_of_a_transaction_outlasts_a_full_disk(void **state)
{
    (void)state;
    struct error err;
    AUTO(store) store = store_open(":memory:", &err);
    assert_true(sql_execute(store, SQL("CREATE TABLE notes (note BLOB)"), &err));
    assert_true(sql_execute(store, SQL("PRAGMA max_page_count = 1"), &err));

    assert_true(store_begin(store, &err) && store_begin(store, &err));
    assert_false(store_end(
        store, sql_execute(store, SQL("INSERT INTO notes VALUES (zeroblob(1000000))"), &err), &err));
    assert_int_equal(err.code, ERROR_NO_CAPACITY);
    assert_false(store_end(store, sql_execute(store, SQL("INSERT INTO notes VALUES ('half')"), &err), &err));

    int64_t count = -1;
    assert_true(sql_select(store, SQL("SELECT count(*) FROM notes"), row_read_integer, &count, &err));
    assert_int_equal(count, 0);
    assert_true(store_begin(store, &err)
                && store_end(store, sql_execute(store, SQL("INSERT INTO notes VALUES ('a')"), &err), &err));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(nothing_of_a_transaction_outlasts_a_full_disk)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
