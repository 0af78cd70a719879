from typing import final

@final
class Bundle: ...
