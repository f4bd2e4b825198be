CREATE KEYSPACE shop
    WITH replication = {'class': 'NetworkTopologyStrategy', 'datacenter1': 1};

CREATE TABLE shop.items_by_cart (
    cart_id text,
    product text,
    quantity int,
    PRIMARY KEY (cart_id, product)
) WITH default_time_to_live = 86400
    AND comment = 'The items in a cart, each kept for a day';
