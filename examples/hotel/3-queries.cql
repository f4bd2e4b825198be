-- What the site asks. No query filters or scans: each names its partitions.

-- Q1. Hotels near a point of interest, nearest first.
SELECT point_name, hotel_name, stars, distance_m FROM hotel.hotels_by_point
    WHERE point_id = 'lighthouse' AND distance_m <= 2000;

-- Q2. The details of a hotel.
SELECT name, stars, address, check_in_from, languages FROM hotel.hotels
    WHERE hotel_id = 'quayside';

-- Q3. Points of interest near a hotel, nearest first.
SELECT point_name, category, distance_m FROM hotel.points_by_hotel
    WHERE hotel_id = 'quayside';

-- Q4. The rooms of a hotel that are free in a range of dates. This stay crosses
-- the end of a month, so it reads two partitions. The site offers the rooms
-- that are free on every night: here, 101.
SELECT night, room, is_free FROM hotel.availability_by_hotel_month
    WHERE hotel_id = 'quayside' AND month IN ('2030-06-01', '2030-07-01')
    AND night >= '2030-06-30' AND night < '2030-07-03';

-- Q5. The nightly rates of a room in a range of dates.
SELECT night, price, currency FROM hotel.rates_by_room_month
    WHERE hotel_id = 'quayside' AND room = '101' AND month IN ('2030-06-01', '2030-07-01')
    AND night >= '2030-06-30' AND night < '2030-07-03';

-- Q6. The ratings of a room, newest first.
SELECT check_out, score, remark FROM hotel.ratings_by_room_year
    WHERE hotel_id = 'quayside' AND room = '101' AND year = 2030 LIMIT 10;

-- Q7. The amenities of a room.
SELECT amenity, is_included FROM hotel.amenities_by_room
    WHERE hotel_id = 'quayside' AND room = '101';

-- Q8. The reservation with a confirmation code.
SELECT guest_id, hotel_id, room, check_in, check_out, total, currency FROM hotel.reservations_by_code
    WHERE confirmation_code = 'K7QM2P';

-- Q9. The reservations that start at a hotel on a date.
SELECT room, guest_name, confirmation_code, check_out FROM hotel.reservations_by_hotel_date
    WHERE hotel_id = 'quayside' AND check_in = '2030-06-29';

-- Q10. The reservations of a guest, latest first.
SELECT check_in, check_out, hotel_name, confirmation_code FROM hotel.reservations_by_guest
    WHERE guest_id = 00000000-0000-4000-8000-000000000001;

-- Q11. The details of a guest.
SELECT name, email, addresses FROM hotel.guests
    WHERE guest_id = 00000000-0000-4000-8000-000000000001;
