"""The sampler that gives each process its share of a dataset."""

import sys
from collections.abc import Iterator, Sized

import cygrad
from cygrad.utils.data._shared import count_batches
from cygrad.utils.data.sampler import Sampler

__all__ = ["DistributedSampler"]


class DistributedSampler(Sampler[int]):
    """Every `num_replicas`-th index of an order that all processes agree on.

    Shares are made equal by repeating indices, or with `drop_last` by leaving some out.
    """

    def __init__(
        self,
        dataset: Sized,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        if num_replicas is None or rank is None:
            processes = sys.modules.get("cygrad.distributed")
            if processes is None:
                raise ValueError("without a process group, give both num_replicas and rank")
            num_replicas = processes.get_world_size() if num_replicas is None else num_replicas
            rank = processes.get_rank() if rank is None else rank
        if not 0 <= rank < num_replicas:
            raise ValueError(f"Invalid rank {rank} among {num_replicas} replicas")
        self.dataset, self.num_replicas, self.rank = dataset, num_replicas, rank
        self.shuffle, self.seed, self.drop_last, self.epoch = shuffle, seed, drop_last, 0
        self.num_samples = count_batches(len(dataset), num_replicas, drop_last)
        self.total_size = self.num_samples * num_replicas

    def set_epoch(self, epoch: int) -> None:
        """Choose the shuffle. Without a call before each epoch, all epochs have the same one."""
        self.epoch = epoch

    def __iter__(self) -> Iterator[int]:
        order = range(len(self.dataset))
        if self.shuffle:
            generator = cygrad.Generator().manual_seed(self.seed + self.epoch)
            order = cygrad.randperm(len(order), generator=generator, device="cpu").tolist()
        places = range(self.rank, self.total_size, self.num_replicas)
        return (order[place % len(order)] for place in places)

    def __len__(self) -> int:
        return self.num_samples
