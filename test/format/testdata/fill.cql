CREATE KEYSPACE k WITH replication = {'class': 'NetworkTopologyStrategy', 'datacenter1': 1};
USE k;
CREATE TYPE place (name text, at frozen<tuple<double, double>>);

CREATE TABLE kinds (
    id uuid PRIMARY KEY, a ascii, bi bigint, bl blob, bo boolean, da date, de decimal, do double, du duration, f float, ip inet, i int,
    sm smallint, te text, ti time, ts timestamp, tu timeuuid, ty tinyint, vi varint, ve vector<float, 2>,
    l list<int>, s set<text>, m map<text, frozen<list<int>>>, p place, fp frozen<place>, secret text MASKED WITH mask_inner(1, 1)
) WITH caching = {'keys': 'ALL', 'rows_per_partition': '10'} AND comment = 'every type';
INSERT INTO kinds JSON '{"id": "6ab09bec-e68e-48d9-a5f8-97e6fb4c9b47", "a": "a", "bi": -1, "bl": "0x00ff", "bo": true, "da": "2001-02-03",
    "de": 1.50, "do": 0.25, "du": "1mo2d3s", "f": -2.5, "ip": "::1", "i": 7, "sm": 8, "te": "ü", "ti": "04:05:06", "ts": "2001-02-03 04:05:06Z",
    "tu": "50554d6e-29bb-11e5-b345-feff819cdc9f", "ty": 9, "vi": 123456789012345678901234567890, "ve": [1, 2], "l": [2, 1], "s": ["x", "y"],
    "m": {"k": [1]}, "p": {"name": "here", "at": [1, 2]}, "fp": {"name": "there"}, "secret": "hidden"}' USING TIMESTAMP 10;
UPDATE kinds USING TIMESTAMP 11 SET l = l + [3], s = s - {'x'}, p.name = 'moved' WHERE id = 6ab09bec-e68e-48d9-a5f8-97e6fb4c9b47;
ALTER TYPE place ADD floor int;

CREATE TABLE ordered (
    p int, q text, te text, de decimal, do double, tu timeuuid, vi varint, fp frozen<place>, PRIMARY KEY ((p, q), te, de, do, tu, vi, fp)
) WITH CLUSTERING ORDER BY (te DESC, de ASC, do ASC, tu DESC, vi ASC, fp ASC);
INSERT INTO ordered (p, q, te, de, do, tu, vi, fp) VALUES (1, 'q', 'a', -1.5, -2, 50554d6e-29bb-11e5-b345-feff819cdc9f, -300, {name: 'n'});
INSERT INTO ordered (p, q, te, de, do, tu, vi, fp) VALUES (1, 'q', 'b', 10, 3, 50554d6e-29bb-11e5-b345-feff819cdc9f, 300, {floor: 2});

CREATE TABLE deleted (p int, c int, s int STATIC, v int, gone int, PRIMARY KEY (p, c));
UPDATE deleted USING TIMESTAMP 10 SET s = 1, v = 1, gone = 1 WHERE p IN (1, 2) AND c IN (1, 2, 3, 4, 5);
UPDATE deleted USING TIMESTAMP 11 AND TTL 1000 SET v = 2 WHERE p = 1 AND c = 5;
DELETE FROM deleted USING TIMESTAMP 20 WHERE p = 2;
DELETE FROM deleted USING TIMESTAMP 20 WHERE p = 1 AND c >= 1 AND c < 3;
DELETE FROM deleted USING TIMESTAMP 20 WHERE p = 1 AND c = 3;
DELETE v FROM deleted USING TIMESTAMP 20 WHERE p = 1 AND c = 4;
ALTER TABLE deleted DROP gone USING TIMESTAMP 15;
ALTER TABLE deleted ADD gone int;

CREATE TABLE counted (p int PRIMARY KEY, n counter);
UPDATE counted SET n = n + 5 WHERE p = 1;
CREATE TABLE compact (p int, c int, v int, PRIMARY KEY (p, c)) WITH COMPACT STORAGE;
INSERT INTO compact (p, c, v) VALUES (1, 1, 1);
TRUNCATE compact;
INSERT INTO compact (p, c, v) VALUES (1, 2, 2) IF NOT EXISTS;

CREATE TABLE users (team int, id int, email text, name text, bio text, age int, tags map<text, int>, PRIMARY KEY (team, id));
CREATE INDEX ON users (email);
CREATE INDEX ON users (entries(tags));
CREATE INDEX ON users ((team), age);
CREATE INDEX ON users (name) USING 'sai' WITH OPTIONS = {'case_sensitive': 'false', 'ascii': 'true'};
CREATE CUSTOM INDEX ON users (bio) USING 'org.apache.cassandra.index.sasi.SASIIndex'
    WITH OPTIONS = {'analyzed': 'true', 'tokenization_normalize_lowercase': 'true', 'tokenization_enable_stemming': 'true'};
CREATE MATERIALIZED VIEW by_email AS SELECT email, team, id, name FROM users
    WHERE email IS NOT NULL AND team IS NOT NULL AND id IS NOT NULL PRIMARY KEY (email, team, id);
CREATE MATERIALIZED VIEW by_id AS SELECT id, team FROM users WHERE team IS NOT NULL AND id > 0 PRIMARY KEY (id, team);
INSERT INTO users (team, id, email, name, bio, age, tags) VALUES (1, 1, 'old', 'Zoë', 'Likes running', 30, {'a': 1}) USING TIMESTAMP 10;
UPDATE users USING TIMESTAMP 11 SET email = 'new' WHERE team = 1 AND id = 1;
UPDATE users USING TIMESTAMP 11 SET age = 40 WHERE team = 1 AND id = 2;

CREATE ROLE readers;
CREATE ROLE app WITH LOGIN = true AND PASSWORD = 'secret';
GRANT readers TO app;
GRANT SELECT ON KEYSPACE k TO readers;
