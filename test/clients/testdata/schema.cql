-- The tables that every client check uses. Checks share them, and keep apart by
-- writing under a random owner.

CREATE TYPE place (name text, floor int, tags frozen<set<text>>);

CREATE TABLE every_type (
    owner uuid,
    shard int,
    seq int,
    a_static text STATIC,
    a_ascii ascii,
    a_bigint bigint,
    a_blob blob,
    a_boolean boolean,
    a_date date,
    a_decimal decimal,
    a_double double,
    a_duration duration,
    a_float float,
    a_inet inet,
    a_int int,
    a_smallint smallint,
    a_text text,
    a_time time,
    a_timestamp timestamp,
    a_timeuuid timeuuid,
    a_tinyint tinyint,
    a_uuid uuid,
    a_varchar varchar,
    a_varint varint,
    a_list list<int>,
    a_set set<text>,
    a_map map<text, int>,
    a_tuple tuple<int, text>,
    a_udt place,
    a_nested map<text, frozen<list<frozen<place>>>>,
    a_vector vector<float, 3>,
    a_text_vector vector<text, 2>,
    PRIMARY KEY ((owner, shard), seq)
) WITH CLUSTERING ORDER BY (seq DESC);

CREATE TABLE counters (
    owner uuid,
    seq int,
    total counter,
    PRIMARY KEY (owner, seq)
);
