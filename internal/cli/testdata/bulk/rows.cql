INSERT INTO every (k, "K 2", c, s, sl, a, bi, bl, bo, da, de, db, du, f, ip, i, si, tx, ti, ts, tu, ty, u, vi, "=sum", l, st, m, fl, tp, p, fp, deep, v, vt)
VALUES ('full', (1, 'a,b'), 1, 'static', [3, 3, 1], 'ascii', -9223372036854775808, 0xCAFE, true, '2024-02-29', 1.50000000000000000000001000, 1e300, -1y2mo3d4h5ns, 0.1,
  '2001:db8::1', -7, 32767, 'a "quote", a \ and
a new line ☃', '23:59:59.999999999', '2024-01-31 13:30:00.123+0000', 50554d6e-29bb-11e5-b345-feff819cdc9f, -128, 123e4567-e89b-42d3-a456-426614174000,
  -123456789012345678901234567890, 4, ['b', '', 'b', 'null'], {NaN, -Infinity, -0.0, 1.5}, {'': 1.0, '"': 1.00}, [1, 2], (1, null, [NaN]),
  {street: 'x', "Zip Code": 1, tags: {'t'}}, {street: ''}, {{'2020-01-01': 'q"\'}: [{tags: {}}, {"Zip Code": 2}]}, [1, NaN, -Infinity], ['a', 'b'])
USING TIMESTAMP 1000 AND TTL 0;
INSERT INTO every (k, "K 2", c, a, bi, bl, bo, de, db, du, f, ip, i, tx, ts, tu, u, vi, fl, tp, fp, st)
VALUES ('full', (1, 'a,b'), 2, '', blobAsBigint(0x), 0x, blobAsBoolean(0x), blobAsDecimal(0x), blobAsDouble(0x), 0s, blobAsFloat(0x), blobAsInet(0x),
  blobAsInt(0x), '', blobAsTimestamp(0x), blobAsTimeuuid(0x), blobAsUuid(0x), blobAsVarint(0x), [], (null, null, null), {street: null}, {blobAsDouble(0x)})
USING TIMESTAMP 2000 AND TTL 500000;
INSERT INTO every (k, "K 2", c, da, de, db, f, ip, ts, tx, vi)
VALUES ('odd', (null, ''), 1, '-5877641-06-23', 1E+300, blobAsDouble(0x7ff8000000000001), blobAsFloat(0xff800000), blobAsInet(0x00000000000000000000ffff01020304),
  -99999999999999, '=cmd|''/c calc''!A0', blobAsVarint(0x0001)) USING TIMESTAMP -5;
INSERT INTO every (k, "K 2", c, ts, tx, a) VALUES ('odd', (null, ''), 2, 9223372036854775807, '''=1', ' raw(0x) ');
INSERT INTO every (k, "K 2", c) VALUES ('', (0, 'only a key'), blobAsInt(0x));
INSERT INTO every (k, "K 2", s, sl) VALUES ('only static', (0, ''), '', [1]) USING TIMESTAMP 3000 AND TTL 400000;
UPDATE every USING TIMESTAMP 50 AND TTL 300000 SET l = ['x', 'y'], m = {'b': 1}, st = {2}, p.street = 's', i = 1, sl = [1] WHERE k = 'mixed' AND "K 2" = (0, '') AND c = 1;
UPDATE every USING TIMESTAMP 70 AND TTL 0 SET l = ['w'] + l, m['a'] = 2, st = st + {1}, p.tags = {'t'}, tx = 't', sl = sl + [2] WHERE k = 'mixed' AND "K 2" = (0, '') AND c = 1;
UPDATE every USING TIMESTAMP 60 AND TTL 200000 SET l = l + ['z'], m['c'] = 3 WHERE k = 'mixed' AND "K 2" = (0, '') AND c = 1;
UPDATE every USING TIMESTAMP 60 AND TTL 200000 SET p.street = 'alone' WHERE k = 'mixed' AND "K 2" = (0, '') AND c = 2;
UPDATE tally SET s = s + 5, a = a - 3 WHERE k = 1 AND c = 1;
UPDATE tally SET a = a + 0, b = b + 9223372036854775807 WHERE k = 1 AND c = 2;
UPDATE tally SET s = s + 1 WHERE k = 2;
INSERT INTO keys (k) VALUES ((1));
INSERT INTO keys (k) VALUES ((1, null));
