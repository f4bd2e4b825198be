-- The data model of a hotel booking site. Each table answers one query from
-- one partition, and its comment names that query.

-- One replica suits the single node that this example runs on. Use three in production.
-- sibyl:ignore under-replicated
CREATE KEYSPACE IF NOT EXISTS hotel
    WITH replication = {'class': 'NetworkTopologyStrategy', 'datacenter1': 1};

CREATE TYPE IF NOT EXISTS hotel.postal_address (
    street text,
    city text,
    postcode text,
    country text
);

-- Finding a hotel.

-- Only hotels within a few kilometres are listed, which bounds the partition.
-- Two can be equally far, so the hotel's id completes the key.
CREATE TABLE IF NOT EXISTS hotel.hotels_by_point (
    point_id text,
    distance_m int,
    hotel_id text,
    point_name text STATIC,
    hotel_name text,
    stars tinyint,
    PRIMARY KEY (point_id, distance_m, hotel_id)
) WITH comment = 'Q1. Hotels near a point of interest, nearest first';

CREATE TABLE IF NOT EXISTS hotel.hotels (
    hotel_id text PRIMARY KEY,
    name text,
    stars tinyint,
    address frozen<postal_address>,
    check_in_from time,
    languages frozen<set<text>>
) WITH comment = 'Q2. The details of a hotel';

CREATE TABLE IF NOT EXISTS hotel.points_by_hotel (
    hotel_id text,
    distance_m int,
    point_id text,
    point_name text,
    category text,
    PRIMARY KEY (hotel_id, distance_m, point_id)
) WITH comment = 'Q3. Points of interest near a hotel, nearest first';

-- Choosing a room. A month is written as the date of its first day.

-- A hotel gains rows every night for ever, so the month is in the partition
-- key: a partition holds at most 31 rows for each room. Booking a night flips
-- is_free, since deleting the row would leave a tombstone for Q4 to read past.
CREATE TABLE IF NOT EXISTS hotel.availability_by_hotel_month (
    hotel_id text,
    month date,
    night date,
    room text,
    is_free boolean,
    PRIMARY KEY ((hotel_id, month), night, room)
) WITH comment = 'Q4. The rooms of a hotel that are free in a range of dates';

CREATE TABLE IF NOT EXISTS hotel.rates_by_room_month (
    hotel_id text,
    room text,
    month date,
    night date,
    currency text STATIC,
    price decimal,
    PRIMARY KEY ((hotel_id, room, month), night)
) WITH comment = 'Q5. The nightly rates of a room in a range of dates';

-- A stay is rated once, so a room gains at most 366 rows a year.
CREATE TABLE IF NOT EXISTS hotel.ratings_by_room_year (
    hotel_id text,
    room text,
    year smallint,
    check_out date,
    confirmation_code text,
    score tinyint,
    remark text,
    PRIMARY KEY ((hotel_id, room, year), check_out, confirmation_code)
) WITH CLUSTERING ORDER BY (check_out DESC, confirmation_code ASC)
    AND comment = 'Q6. The ratings of a room, newest first';

CREATE TABLE IF NOT EXISTS hotel.amenities_by_room (
    hotel_id text,
    room text,
    amenity text,
    is_included boolean,
    PRIMARY KEY ((hotel_id, room), amenity)
) WITH comment = 'Q7. The amenities of a room';

-- Reservations. Each is written to all three tables in one logged batch.

CREATE TABLE IF NOT EXISTS hotel.reservations_by_code (
    confirmation_code text PRIMARY KEY,
    guest_id uuid,
    hotel_id text,
    room text,
    check_in date,
    check_out date,
    total decimal,
    currency text
) WITH comment = 'Q8. The reservation with a confirmation code';

CREATE TABLE IF NOT EXISTS hotel.reservations_by_hotel_date (
    hotel_id text,
    check_in date,
    room text,
    confirmation_code text,
    guest_name text,
    check_out date,
    PRIMARY KEY ((hotel_id, check_in), room, confirmation_code)
) WITH comment = 'Q9. The reservations that start at a hotel on a date';

-- Even a guest who travels weekly for life stays within a few thousand rows.
CREATE TABLE IF NOT EXISTS hotel.reservations_by_guest (
    guest_id uuid,
    check_in date,
    confirmation_code text,
    hotel_id text,
    hotel_name text,
    check_out date,
    PRIMARY KEY (guest_id, check_in, confirmation_code)
) WITH CLUSTERING ORDER BY (check_in DESC, confirmation_code ASC)
    AND comment = 'Q10. The reservations of a guest, latest first';

CREATE TABLE IF NOT EXISTS hotel.guests (
    guest_id uuid PRIMARY KEY,
    name text,
    email text,
    addresses frozen<map<text, frozen<postal_address>>>
) WITH comment = 'Q11. The details of a guest';
