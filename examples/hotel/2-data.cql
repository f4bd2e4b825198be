-- Sample rows. Every hotel, place and guest is made up.

INSERT INTO hotel.hotels (hotel_id, name, stars, check_in_from, languages, address)
    VALUES ('quayside', 'Quayside Hotel', 4, '15:00:00', {'en', 'fr'},
        {street: '1 Quay Road', city: 'Exampleton', postcode: 'EX1 1AA', country: 'GB'});
INSERT INTO hotel.hotels (hotel_id, name, stars, check_in_from, languages, address)
    VALUES ('hilltop', 'Hilltop Inn', 3, '14:00:00', {'en'},
        {street: '20 Hill Lane', city: 'Exampleton', postcode: 'EX2 2BB', country: 'GB'});
INSERT INTO hotel.hotels (hotel_id, name, stars, check_in_from, languages, address)
    VALUES ('station', 'Station Lodge', 2, '16:00:00', {'de', 'en'},
        {street: '3 Railway Street', city: 'Exampleton', postcode: 'EX3 3CC', country: 'GB'});

-- Each distance is stored twice, once for each direction in which it is asked.
INSERT INTO hotel.hotels_by_point (point_id, point_name, distance_m, hotel_id, hotel_name, stars)
    VALUES ('lighthouse', 'Old Lighthouse', 350, 'quayside', 'Quayside Hotel', 4);
INSERT INTO hotel.hotels_by_point (point_id, point_name, distance_m, hotel_id, hotel_name, stars)
    VALUES ('lighthouse', 'Old Lighthouse', 1800, 'hilltop', 'Hilltop Inn', 3);
INSERT INTO hotel.hotels_by_point (point_id, point_name, distance_m, hotel_id, hotel_name, stars)
    VALUES ('museum', 'Maritime Museum', 200, 'station', 'Station Lodge', 2);
INSERT INTO hotel.hotels_by_point (point_id, point_name, distance_m, hotel_id, hotel_name, stars)
    VALUES ('museum', 'Maritime Museum', 900, 'quayside', 'Quayside Hotel', 4);
INSERT INTO hotel.points_by_hotel (hotel_id, distance_m, point_id, point_name, category)
    VALUES ('quayside', 350, 'lighthouse', 'Old Lighthouse', 'landmark');
INSERT INTO hotel.points_by_hotel (hotel_id, distance_m, point_id, point_name, category)
    VALUES ('hilltop', 1800, 'lighthouse', 'Old Lighthouse', 'landmark');
INSERT INTO hotel.points_by_hotel (hotel_id, distance_m, point_id, point_name, category)
    VALUES ('station', 200, 'museum', 'Maritime Museum', 'museum');
INSERT INTO hotel.points_by_hotel (hotel_id, distance_m, point_id, point_name, category)
    VALUES ('quayside', 900, 'museum', 'Maritime Museum', 'museum');

-- Two rooms of one hotel, over four nights that cross the end of a month.
INSERT INTO hotel.availability_by_hotel_month (hotel_id, month, night, room, is_free)
    VALUES ('quayside', '2030-06-01', '2030-06-29', '101', false);
INSERT INTO hotel.availability_by_hotel_month (hotel_id, month, night, room, is_free)
    VALUES ('quayside', '2030-06-01', '2030-06-29', '102', false);
INSERT INTO hotel.availability_by_hotel_month (hotel_id, month, night, room, is_free)
    VALUES ('quayside', '2030-06-01', '2030-06-30', '101', true);
INSERT INTO hotel.availability_by_hotel_month (hotel_id, month, night, room, is_free)
    VALUES ('quayside', '2030-06-01', '2030-06-30', '102', false);
INSERT INTO hotel.availability_by_hotel_month (hotel_id, month, night, room, is_free)
    VALUES ('quayside', '2030-07-01', '2030-07-01', '101', true);
INSERT INTO hotel.availability_by_hotel_month (hotel_id, month, night, room, is_free)
    VALUES ('quayside', '2030-07-01', '2030-07-01', '102', false);
INSERT INTO hotel.availability_by_hotel_month (hotel_id, month, night, room, is_free)
    VALUES ('quayside', '2030-07-01', '2030-07-02', '101', true);
INSERT INTO hotel.availability_by_hotel_month (hotel_id, month, night, room, is_free)
    VALUES ('quayside', '2030-07-01', '2030-07-02', '102', true);

INSERT INTO hotel.rates_by_room_month (hotel_id, room, month, night, currency, price)
    VALUES ('quayside', '101', '2030-06-01', '2030-06-29', 'GBP', 140.00);
INSERT INTO hotel.rates_by_room_month (hotel_id, room, month, night, currency, price)
    VALUES ('quayside', '101', '2030-06-01', '2030-06-30', 'GBP', 120.00);
INSERT INTO hotel.rates_by_room_month (hotel_id, room, month, night, currency, price)
    VALUES ('quayside', '101', '2030-07-01', '2030-07-01', 'GBP', 135.50);
INSERT INTO hotel.rates_by_room_month (hotel_id, room, month, night, currency, price)
    VALUES ('quayside', '101', '2030-07-01', '2030-07-02', 'GBP', 135.50);
INSERT INTO hotel.rates_by_room_month (hotel_id, room, month, night, currency, price)
    VALUES ('quayside', '102', '2030-06-01', '2030-06-29', 'GBP', 110.00);
INSERT INTO hotel.rates_by_room_month (hotel_id, room, month, night, currency, price)
    VALUES ('quayside', '102', '2030-06-01', '2030-06-30', 'GBP', 90.00);
INSERT INTO hotel.rates_by_room_month (hotel_id, room, month, night, currency, price)
    VALUES ('quayside', '102', '2030-07-01', '2030-07-01', 'GBP', 100.00);
INSERT INTO hotel.rates_by_room_month (hotel_id, room, month, night, currency, price)
    VALUES ('quayside', '102', '2030-07-01', '2030-07-02', 'GBP', 100.00);

INSERT INTO hotel.amenities_by_room (hotel_id, room, amenity, is_included)
    VALUES ('quayside', '101', 'balcony', true);
INSERT INTO hotel.amenities_by_room (hotel_id, room, amenity, is_included)
    VALUES ('quayside', '101', 'breakfast', false);
INSERT INTO hotel.amenities_by_room (hotel_id, room, amenity, is_included)
    VALUES ('quayside', '101', 'wifi', true);
INSERT INTO hotel.amenities_by_room (hotel_id, room, amenity, is_included)
    VALUES ('quayside', '102', 'wifi', true);

INSERT INTO hotel.guests (guest_id, name, email, addresses)
    VALUES (00000000-0000-4000-8000-000000000001, 'Guest One', 'guest1@example.com',
        {'home': {street: '1 Sample Street', city: 'Sampleford', postcode: 'SA1 1AA', country: 'GB'}});
INSERT INTO hotel.guests (guest_id, name, email)
    VALUES (00000000-0000-4000-8000-000000000002, 'Guest Two', 'guest2@example.com');

-- A logged batch makes sure that a reservation reaches all three of its tables.
BEGIN BATCH
    INSERT INTO hotel.reservations_by_code (confirmation_code, guest_id, hotel_id, room, check_in, check_out, total, currency)
        VALUES ('B3XR8D', 00000000-0000-4000-8000-000000000001, 'quayside', '101', '2030-03-08', '2030-03-10', 200.00, 'GBP');
    INSERT INTO hotel.reservations_by_hotel_date (hotel_id, check_in, room, confirmation_code, guest_name, check_out)
        VALUES ('quayside', '2030-03-08', '101', 'B3XR8D', 'Guest One', '2030-03-10');
    INSERT INTO hotel.reservations_by_guest (guest_id, check_in, confirmation_code, hotel_id, hotel_name, check_out)
        VALUES (00000000-0000-4000-8000-000000000001, '2030-03-08', 'B3XR8D', 'quayside', 'Quayside Hotel', '2030-03-10');
APPLY BATCH;

BEGIN BATCH
    INSERT INTO hotel.reservations_by_code (confirmation_code, guest_id, hotel_id, room, check_in, check_out, total, currency)
        VALUES ('H6TN4W', 00000000-0000-4000-8000-000000000002, 'quayside', '101', '2030-05-17', '2030-05-18', 115.00, 'GBP');
    INSERT INTO hotel.reservations_by_hotel_date (hotel_id, check_in, room, confirmation_code, guest_name, check_out)
        VALUES ('quayside', '2030-05-17', '101', 'H6TN4W', 'Guest Two', '2030-05-18');
    INSERT INTO hotel.reservations_by_guest (guest_id, check_in, confirmation_code, hotel_id, hotel_name, check_out)
        VALUES (00000000-0000-4000-8000-000000000002, '2030-05-17', 'H6TN4W', 'quayside', 'Quayside Hotel', '2030-05-18');
APPLY BATCH;

BEGIN BATCH
    INSERT INTO hotel.reservations_by_code (confirmation_code, guest_id, hotel_id, room, check_in, check_out, total, currency)
        VALUES ('K7QM2P', 00000000-0000-4000-8000-000000000001, 'quayside', '102', '2030-06-29', '2030-07-02', 300.00, 'GBP');
    INSERT INTO hotel.reservations_by_hotel_date (hotel_id, check_in, room, confirmation_code, guest_name, check_out)
        VALUES ('quayside', '2030-06-29', '102', 'K7QM2P', 'Guest One', '2030-07-02');
    INSERT INTO hotel.reservations_by_guest (guest_id, check_in, confirmation_code, hotel_id, hotel_name, check_out)
        VALUES (00000000-0000-4000-8000-000000000001, '2030-06-29', 'K7QM2P', 'quayside', 'Quayside Hotel', '2030-07-02');
APPLY BATCH;

BEGIN BATCH
    INSERT INTO hotel.reservations_by_code (confirmation_code, guest_id, hotel_id, room, check_in, check_out, total, currency)
        VALUES ('V9CJ5F', 00000000-0000-4000-8000-000000000002, 'quayside', '101', '2030-06-29', '2030-06-30', 140.00, 'GBP');
    INSERT INTO hotel.reservations_by_hotel_date (hotel_id, check_in, room, confirmation_code, guest_name, check_out)
        VALUES ('quayside', '2030-06-29', '101', 'V9CJ5F', 'Guest Two', '2030-06-30');
    INSERT INTO hotel.reservations_by_guest (guest_id, check_in, confirmation_code, hotel_id, hotel_name, check_out)
        VALUES (00000000-0000-4000-8000-000000000002, '2030-06-29', 'V9CJ5F', 'quayside', 'Quayside Hotel', '2030-06-30');
APPLY BATCH;

INSERT INTO hotel.ratings_by_room_year (hotel_id, room, year, check_out, confirmation_code, score, remark)
    VALUES ('quayside', '101', 2030, '2030-03-10', 'B3XR8D', 4, 'Quiet at night');
INSERT INTO hotel.ratings_by_room_year (hotel_id, room, year, check_out, confirmation_code, score, remark)
    VALUES ('quayside', '101', 2030, '2030-05-18', 'H6TN4W', 5, 'Good view of the harbour');
