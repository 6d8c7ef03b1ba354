/* Inserts, indexes and sorts in memory, on SQLite's own allocator so that libc's plays no part. */
#include <stdio.h>

#include "sqlite3.h"

enum { ROWS = 200000 };

static long long heap[(512 << 20) / sizeof(long long)];
static unsigned state = 1;

static unsigned next(void) { return (state = state * 1664525 + 1013904223) >> 8; }

int main(void) {
    sqlite3 *db;
    sqlite3_stmt *insert, *sorted;
    unsigned sum = 0;
    if (sqlite3_config(SQLITE_CONFIG_HEAP, heap, (int)sizeof heap, 32) || sqlite3_open(":memory:", &db) ||
        sqlite3_exec(db, "create table t(id integer primary key, score, name, city); begin", 0, 0, 0) ||
        sqlite3_prepare_v2(db, "insert into t(score, name, city) values (?, ?, ?)", -1, &insert, 0))
        return 1;
    for (int row = 0; row < ROWS; row++) {
        char text[48];
        for (size_t i = 0; i < sizeof text; i++) text[i] = (char)('a' + next() % 26);
        sqlite3_bind_int(insert, 1, (int)next());
        sqlite3_bind_text(insert, 2, text, 8 + (int)(next() % 24), SQLITE_TRANSIENT);
        sqlite3_bind_text(insert, 3, text + 32, 4 + (int)(next() % 12), SQLITE_TRANSIENT);
        if (sqlite3_step(insert) != SQLITE_DONE || sqlite3_reset(insert)) return 2;
    }
    if (sqlite3_exec(db, "commit; create index by_name on t(name); create index by_score on t(score)", 0, 0, 0) ||
        sqlite3_prepare_v2(db, "select id, name from t order by city", -1, &sorted, 0))
        return 3;
    while (sqlite3_step(sorted) == SQLITE_ROW)
        sum = sum * 31 + (unsigned)sqlite3_column_int(sorted, 0) + *sqlite3_column_text(sorted, 1);
    printf("%u\n", sum);
    return 0;
}
