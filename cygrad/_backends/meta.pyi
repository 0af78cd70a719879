from typing import final

from cygrad._backends.interface import Backend

@final
class MetaBackend(Backend): ...

NO_DATA: str
backend: MetaBackend
