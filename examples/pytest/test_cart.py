ADD = "INSERT INTO items_by_cart (cart_id, product, quantity) VALUES ('c1', %s, %s) IF NOT EXISTS"
LIST = "SELECT product, quantity FROM items_by_cart WHERE cart_id = 'c1'"


def test_items_are_sorted_by_product(session):
    session.execute(ADD, ["tea", 2])
    session.execute(ADD, ["bread", 1])
    assert session.execute(LIST).all() == [("bread", 1), ("tea", 2)]


def test_a_product_is_added_only_once(session):
    assert session.execute(ADD, ["tea", 1]).was_applied
    assert not session.execute(ADD, ["tea", 5]).was_applied
    assert session.execute(LIST).all() == [("tea", 1)]
