CREATE TYPE pair (a int, "B" text);

CREATE TABLE t (
    k int, c timestamp,
    ti tinyint, i int, b bigint, vi varint, f float, d double, de decimal, s text, "Absent" int,
    ts timestamp, da date, tu timeuuid,
    l list<int>, st set<int>, m map<text, int>, fs frozen<set<int>>,
    u pair, fu frozen<pair>, tp tuple<int, text>, v vector<float, 2>,
    PRIMARY KEY (k, c)
);

INSERT INTO t (k, c, ti, i, b, vi, f, d, de, s, ts, da, tu, l, st, m, fs, u, fu, tp, v)
VALUES (1, 0, 100, 3, 9223372036854775807, 7, 1.5, 1e308, 3.50, 'hello',
    '2020-03-31 10:11:12.345+0000', '2020-03-31', 50554d6e-29bb-11e5-b345-feff819cdc9f,
    [4, 1], {1, 2, 3}, {'a': 1, 'b': 2}, {1, 2, 3}, {a: 1}, {a: 1, "B": 'x'}, (1, 'x'), [1, 2])
USING TIMESTAMP 10 AND TTL 60;

INSERT INTO t (k, c, ti, i, b, d, de, s) VALUES (1, 1, 101, 8, 9223372036854775805, 1.5e308, 1, 'apple') USING TIMESTAMP 20;

INSERT INTO t (k, c) VALUES (1, 2) USING TIMESTAMP 30;
