from invoice import subtotal, total

LINES = [(2, 1500), (1, 7000)]


def test_subtotal_adds_up_the_lines():
    assert subtotal(LINES) == 10000


def test_total_without_a_discount():
    assert total(LINES) == 10000


def test_total_with_a_discount():
    assert total(LINES, discount_percent=5) == 9500
