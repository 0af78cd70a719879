from typing import Any, final

@final
class Entries:
    pattern: Any
    layout: Any
    values: Any
    source: Any
