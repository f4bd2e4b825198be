-- Row 0 of an owner, whose id each check fills in. The checks hold the same
-- values in their driver's own types, so the server's reading of each literal is
-- compared with the driver's encoding.
INSERT INTO every_type (
    owner, shard, seq, a_static,
    a_ascii, a_bigint, a_blob, a_boolean, a_date,
    a_decimal, a_double, a_duration, a_float, a_inet,
    a_int, a_smallint, a_text, a_time, a_timestamp,
    a_timeuuid, a_tinyint, a_uuid,
    a_varchar, a_varint,
    a_list, a_set, a_map, a_tuple,
    a_udt,
    a_nested,
    a_vector, a_text_vector
) VALUES (
    $owner, 0, 0, 'shared',
    'plain', -9223372036854775808, 0x00cafe, true, '1969-07-20',
    -12345.6789, 2.125, 1y2mo3d4s, -1.5, '2001:db8::1',
    2147483647, -32768, 'žluťoučký 🐎', '13:14:15.123456789', '2024-02-29T12:30:45.678Z',
    5f1b3c40-d6fe-11ee-8000-0123456789ab, 127, 0f8e7d6c-5b4a-4392-8170-fedcba987654,
    'it''s', -123456789012345678901234567890,
    [3, 1, 3], {'b', 'a'}, {'y': 2, 'x': 1}, (7, 'seven'),
    {name: 'lobby', floor: -1, tags: {'dry', 'warm'}},
    {'home': [{name: 'lobby', floor: -1, tags: {'dry', 'warm'}}]},
    [0.5, -2.0, 8.25], ['one', 'three']
)
