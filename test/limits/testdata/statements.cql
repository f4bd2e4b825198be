SELECT * FROM t WHERE k IN (1, 2) AND (c, d) > (1, 'a') AND (c) <= (3) ORDER BY c DESC LIMIT 5
SELECT JSON k, m['a'..], u.a, writetime(l), ttl(mm[1]), token(k) FROM t WHERE k = 1 AND (c, d) IN ((1, 'a'), (2, ''))
SELECT DISTINCT k, s FROM t WHERE token(k) > -1 AND token(k) <= 9223372036854775807
SELECT k, c, count(*), max(fu), avg(de), sum(vi), min(x) FROM t GROUP BY k, c PER PARTITION LIMIT 2
SELECT de / vi % 3, -f * 1e9, cast(de AS int), round(de), exp(de), log(vi), ts - du, floor(ts, 2d) FROM t WHERE k = 1
SELECT to_json([(u.a, {k})]), mask_inner(x, 1, 2, '#'), (pair){a: i}, collection_avg(l), map_keys(mm), mask_default(tu) FROM t
SELECT similarity_cosine(v, [1, 2]), blob_as_decimal(0x0000000101), to_date(now()), min_timeuuid('2020-01-01 10:00+0100') FROM t
SELECT k FROM t WHERE x LIKE '%ne%' AND f >= 1 AND m['a'] = 1 AND l CONTAINS 2 AND mm CONTAINS KEY 1 ALLOW FILTERING
SELECT * FROM t WHERE i IN (1, 2) AND tu > (0, null) AND fu = {b: 'b'} AND c < 3 ALLOW FILTERING
SELECT * FROM by_i WHERE i = 1 AND k > 0
SELECT * FROM system_schema.columns WHERE keyspace_name = 'system' AND table_name > 'l' LIMIT 2
INSERT INTO t (k, c, d, de, du, id, b, v) VALUES (5, 1 + 2, 'é', -1.5e-3, P1Y2M, now(), 0x00, [1, NaN]) USING TTL 5 AND TIMESTAMP 7
INSERT INTO t JSON '{"k": 5, "c": 1, "d": "", "mm": {"1": ["a"]}, "u": {"a": 1}, "tu": [1, null], "day": "2020-02-29"}' DEFAULT UNSET IF NOT EXISTS
INSERT INTO base (k, c, i, l) VALUES (1, 2, from_json('3'), (list<int>)[1])
UPDATE t SET l[0] = 3, l = l - [2], l = [0] + l, m['b'] = 2, m = m - {'a'}, u.b = 'x', s = s + {2} WHERE k = 2 AND c IN (1, 2) AND d = 'a'
UPDATE t SET i = 2 WHERE k = 1 AND c = 1 AND d = 'a' IF mm[1] > {'a'} AND u.a IN (1, null) AND l[1] != 2 AND s CONTAINS 1 AND n = null
UPDATE hits SET n = n - 3 WHERE k IN ('a', 'b') AND j = 1
DELETE l[1], m['a'], u.a FROM t USING TIMESTAMP 3 WHERE k = 2 AND c = 2 AND d = ''
DELETE FROM base WHERE k IN (1, 2) AND c >= 1 AND c < 9
BEGIN BATCH UPDATE t SET n = 1 WHERE k = 6 IF n < 3; DELETE FROM t WHERE k = 6 AND c > 1; DELETE FROM t WHERE k = 6 AND c = 0 AND d = '' IF EXISTS APPLY BATCH
BEGIN UNLOGGED BATCH USING TIMESTAMP 9 UPDATE base SET i = 4 WHERE k = 1 AND c = 2; DELETE s FROM t WHERE k = 7 APPLY BATCH
DESCRIBE TABLE t WITH INTERNALS
SELECT i + 1, 2 * de FROM t WHERE k = 1
SELECT abs(de), max(vi), cast(f AS decimal) FROM t WHERE k = 1
SELECT de - (decimal)1e9, round((decimal)2), ts + 1mo FROM t WHERE k = 1
SELECT k FROM t WHERE i = 1 ALLOW FILTERING
SELECT k FROM t WHERE k = 1 AND c > 1 AND de < 2 ALLOW FILTERING
UPDATE t SET i = 1 WHERE k = 2 AND c = 3 AND d = 'a'
UPDATE t SET de = 1 + 2 WHERE k = 1 AND c = 1 AND d = 'a' IF i = 1
