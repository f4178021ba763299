"""Invoice totals, in cents."""


def subtotal(lines):
    return sum(quantity * price for quantity, price in lines)


def total(lines, discount_percent=0):
    amount = subtotal(lines)
    return amount - amount * discount_percent // 10
