"""Sizes and names as people read them, for the profiler's table and the graph's drawing."""


def format_bytes(nbytes: int) -> str:
    if abs(nbytes) < 1024:
        return f"{nbytes} B"
    value, units = nbytes / 1024, ["KiB", "MiB", "GiB", "TiB"]
    while abs(value) >= 1024 and len(units) > 1:
        value, units = value / 1024, units[1:]
    return f"{value:.1f} {units[0]}"


def one_line(text: str, width: int | None) -> str:
    """The text with what cannot be printed spelt out, and without its middle if it is too long."""
    if not text.isprintable():
        text = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
    if width is None or len(text) <= width:
        return text
    tail = max(width - 3, 0) // 2
    return f"{text[: max(width - 3 - tail, 0)]}...{text[len(text) - tail :]}"


def counted(count: int, singular: str, plural: str | None = None) -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"
