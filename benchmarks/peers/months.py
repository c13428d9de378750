"""Which months are complete, for the scripts that finish the district report in Python."""

from calendar import monthrange
from collections import Counter
from itertools import accumulate


def complete_months(daily):
    """From the city's count for each day; as each month's first day."""
    monthly = Counter()
    for day, count in daily.items():
        monthly[day.replace(day=1)] += count
    sizes = sorted(monthly.values())
    running = zip(sizes, accumulate(sizes), strict=True)
    typical = next(size for size, so_far in running if 2 * so_far >= sum(sizes))
    months = sorted(month for month, size in monthly.items() if size * 10 >= typical)

    def is_thin(month, at_end):
        length = monthrange(month.year, month.month)[1]
        days = range(length - 2, length + 1) if at_end else range(1, 4)
        held = sum(daily.get(month.replace(day=day), 0) for day in days)
        return monthly[month] >= 30 and held < monthly[month] * 3 / length / 5

    return months[is_thin(months[0], False) : len(months) - is_thin(months[-1], True)]
