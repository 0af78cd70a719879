"""What is followed: nothing, compiled functions, or the whole program."""

import os
import weakref

from cygrad._compile.books import Book
from cygrad._compile.calls import follow_everywhere
from cygrad._compile.queueing import queue_everywhere

SETTING = os.environ.get("CYGRAD_COMPILE", "").strip().lower()
if SETTING not in ("", "always", "never"):
    raise ValueError(f"CYGRAD_COMPILE must be 'always', 'never' or empty, but is {SETTING!r}")

_books = weakref.WeakSet[Book]()


def new_book() -> Book:
    _books.add(book := Book())
    return book


def clear_books() -> None:
    for book in list(_books):
        book.clear()


whole_program = new_book() if SETTING == "always" else None
follow_everywhere(whole_program)
queue_everywhere(whole_program is not None)
