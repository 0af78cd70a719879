from cygrad._compile.books import Book

PACKED: str
FUTILE: str

def follow_everywhere(book: Book | None) -> None: ...
