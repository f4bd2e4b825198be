-- Every type, layout and command. session.out is what cqlsh 6.2 prints for this file against Cassandra 5.0.
CREATE KEYSPACE shell WITH replication = {'class': 'SimpleStrategy', 'replication_factor': 1};
USE shell;
CREATE TYPE place (street text, zip int, seen timestamp);
CREATE TABLE natives (
    id int PRIMARY KEY, a ascii, bi bigint, bl blob, bo boolean, da date, de decimal, du duration, ip inet,
    sm smallint, te text, ti time, ts timestamp, tu timeuuid, ty tinyint, uu uuid, vi varint);
INSERT INTO natives (id, a, bi, bl, bo, da, de, du, ip, sm, te, ti, ts, tu, ty, uu, vi) VALUES (1, 'it''s', -9223372036854775808,
    0xcafe, true, '2024-02-29', 1.50, 1y2mo3d4h5m6s7ms, '10.0.0.1', -3, '日本語 é; 😀', '01:02:03.000000004', '2024-02-29 12:34:56.789Z',
    50554d6e-29bb-11e5-b345-feff819cdc9f, 7, 123e4567-e89b-42d3-a456-426614174000, 123456789012345678901234567890);
INSERT INTO natives (id, a, bl, bo, da, de, du, ip, te, ts) VALUES (2, '', 0x, false, 0, 1e-10, -90m, '2001:db8::1',
    blobAsText(0x1b5b33316d0a095c7fc29bc2a0), -1);
INSERT INTO natives (id, bi, de) VALUES (3, blobAsBigint(0x), 12e5);
SELECT * FROM natives;
SELECT JSON id, te FROM natives WHERE id = 1;
SELECT * FROM natives WHERE id = 9;
EXPAND ON
SELECT id, te, ts FROM natives; SELECT id FROM natives WHERE id = 9;
EXPAND ON;
expand off
CREATE TABLE nested (
    id int PRIMARY KEY, li list<text>, se set<inet>, ma map<date, frozen<list<double>>>, tp tuple<int, text, time>, pl place,
    ve vector<float, 2>, vl vector<frozen<list<int>>, 2>, "Mixed Case" map<text, frozen<place>>);
INSERT INTO nested (id, li, se, ma, tp, pl, ve, "Mixed Case") VALUES (1, ['it''s', $$a\b$$], {'::1'}, {'2020-01-01': [1.5, 2]},
    (1, 'x', '12:00:00'), {street: 'High St', seen: 0}, [0.1, 2], {'k': {zip: 5}});
INSERT INTO nested (id) VALUES (2);
SELECT * FROM nested;
CREATE TABLE numbers (p int, c int, f float, d double, PRIMARY KEY (p, c));
BEGIN UNLOGGED BATCH
    INSERT INTO numbers (p, c, f, d) VALUES (0, 1, 0.1, 3.141592653589793);
    INSERT INTO numbers (p, c, f, d) VALUES (0, 2, 1e10, 123456.789); -- a comment; with a semicolon
    INSERT INTO numbers (p, c, f, d) VALUES (0, 3, NaN, -Infinity);
    INSERT INTO numbers (p, c, f, d) VALUES (0, 4, 0, -0.0);
    INSERT INTO numbers (p, c, f, d) VALUES (0, 5, 0.000012345678, 0.00123456789);
    INSERT INTO numbers (p, c, f, d) VALUES (0, 6, 1000, 99999.999999);
    INSERT INTO numbers (p, c, f, d) VALUES (0, 7, 100000, 1000.123456789);
APPLY BATCH;
/* Each page has
   its own widths; */
PAGING 3
SELECT * FROM numbers;
PAGING OFF
PAGING
SELECT count(*) FROM numbers;
INSERT INTO numbers (p, c) VALUES (0, 1) IF NOT EXISTS;
CREATE TABLE hits (id int PRIMARY KEY, n counter);
UPDATE hits SET n = n + 2 WHERE id = 1;
SELECT * FROM hits;
CONSISTENCY
CONSISTENCY local_quorum
SERIAL CONSISTENCY
SERIAL CONSISTENCY LOCAL_SERIAL;
TRACING
DESCRIBE TABLES
DESC TYPES;
DESC TYPE place
CREATE TABLE hits (id int PRIMARY KEY);
SELECT * FROM absent;
DESC absent
DROP KEYSPACE shell;
