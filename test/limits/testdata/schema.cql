CREATE TYPE pair (a int, b text);
CREATE TABLE t (
  k int, c int, d text, s set<int> STATIC, n int STATIC,
  i int, b blob, x text, f double, de decimal, vi varint, ts timestamp, day date, du duration, id timeuuid,
  l list<int>, m map<text, int>, mm map<int, frozen<set<text>>>, u pair, fu frozen<pair>, tu tuple<int, text>, v vector<float, 2>,
  PRIMARY KEY (k, c, d)
) WITH CLUSTERING ORDER BY (c ASC, d DESC);
CREATE TABLE hits (k text, j int, n counter, PRIMARY KEY ((k, j)));
CREATE INDEX ON t (i);
CREATE INDEX ON t (f) USING 'sai';
CREATE INDEX ON t (entries(m)) USING 'sai';
CREATE CUSTOM INDEX ON t (x) USING 'org.apache.cassandra.index.sasi.SASIIndex' WITH OPTIONS = {'mode': 'CONTAINS'};
CREATE TABLE base (k int, c int, i int, l list<int>, PRIMARY KEY (k, c));
CREATE MATERIALIZED VIEW by_i AS SELECT * FROM base WHERE i IS NOT NULL AND k IS NOT NULL AND c IS NOT NULL PRIMARY KEY (i, k, c);
UPDATE t SET i = 1, x = 'one two', f = 1.5, l = [1, 2], m = {'a': 1}, s = {1} WHERE k IN (1, 2, 3) AND c IN (1, 2, 3) AND d IN ('', 'a');
UPDATE t SET de = 1.50, vi = 7, ts = 0, day = 1, du = 1h, mm = {1: {'a'}}, u = {a: 1}, fu = {b: 'b'}, tu = (1, 'a'), v = [1, 2] WHERE k = 1 AND c = 1 AND d = 'a';
UPDATE t SET n = 4 WHERE k = 4;
DELETE FROM t WHERE k = 3 AND c > 2;
