"""Groups entries into modules, so that a change to the table rebuilds little."""

from dataclasses import dataclass, field

from .compiled import Compiled, Kernel

MAX_ENTRIES = 24


@dataclass
class Shard:
    name: str
    operators: list[Compiled] = field(default_factory=list)

    @property
    def kernels(self) -> dict[Kernel, str]:
        """Each distinct kernel, with a name."""
        kernels: dict[Kernel, str] = {}
        for compiled in self.operators:
            for variant in compiled.variants:
                for kernel in (variant.forward, *variant.fused):
                    if kernel is not None:
                        name = f"{self.name}_{compiled.entry.name.strip('_')}_{len(kernels)}"
                        kernels.setdefault(kernel, name)
        return kernels

    @property
    def registered_names(self) -> list[str]:
        entries = [each.entry for each in self.operators]
        in_place = {entry.name for entry in entries if entry.in_place}
        return sorted({
            name + suffix
            for entry in entries
            for name in (entry.name, *entry.aliases)
            for suffix in ("", "_")[: 1 + (entry.name in in_place)]
        })  # fmt: skip

    @property
    def nodes(self) -> list[Compiled]:
        return [each for each in self.operators if each.entry.gradients]

    @property
    def modules(self) -> list[str]:
        return sorted({module for each in self.operators for module in each.modules})


def split_into_shards(operators: list[Compiled], size: int = MAX_ENTRIES) -> list[Shard]:
    """By family, in runs of about `size`. The overloads of a name stay together."""
    families: dict[str, list[Shard]] = {}
    homes: dict[str, Shard] = {}
    for compiled in operators:
        entry = compiled.entry
        if entry.name not in homes:
            shards = families.setdefault(entry.family, [])
            if not shards or _weight(shards[-1]) >= size:
                shards.append(Shard(f"{entry.family.replace(' ', '_')}_{len(shards)}"))
            homes[entry.name] = shards[-1]
        for other in homes[entry.name].nodes:
            if other.entry.node == entry.node:
                raise entry.place.error(
                    f"the node name {entry.node} is repeated from line {other.entry.place.line}; "
                    "choose another with 'node'"
                )
        homes[entry.name].operators.append(compiled)
    return [shard for shards in families.values() for shard in shards]


def _weight(shard: Shard) -> int:
    """Entries that need no compiler are free."""
    return sum(bool(x.entry.gradients) or x.entry.style == "pointwise" for x in shard.operators)
