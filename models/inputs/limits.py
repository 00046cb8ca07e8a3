"""The largest problems that askwise takes on. Anything larger is refused before it is built."""

MAX_STATES = 2_000_000
MAX_HYPOTHESES = 1_000_000
#: Rows in one table, or recorded choices in one update.
MAX_ROWS = 20_000_000
#: Bytes in any one array, such as the Q-values of a belief.
MAX_BYTES = 8 * 10**9


def check_count(what: str, count: int, limit: int) -> None:
    """Refuse more than `limit` of something."""
    if count > limit:
        raise ValueError(f"{count:,} {what} is more than the limit of {limit:,}")


def check_size(what: str, **sides: int) -> None:
    """Refuse an array of floats that would pass `MAX_BYTES`, naming its sides."""
    size = 8
    for length in sides.values():
        size *= int(length)
    if size > MAX_BYTES:
        shape = " × ".join(f"{length:,} {side}" for side, length in sides.items())
        raise ValueError(
            f"{what} would need {size / 1e9:,.1f} GB ({shape}); the limit is {MAX_BYTES / 1e9:g} GB"
        )
