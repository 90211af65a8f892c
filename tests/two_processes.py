"""gen-train under torchrun, checking at each update that the processes' gradients were truly averaged."""

import torch
from torch import distributed

from huegen_cli.train import main
from huegen_train import loop
from huegen_train.processes import Processes

average, go = Processes.average, loop._Training.go
differed = []


def from_both(tensors):
    own = torch.cat([tensor.detach().flatten().float() for tensor in tensors])
    distributed.all_gather(both := [torch.empty_like(own) for _ in range(2)], own)
    return both


def checked_average(self, tensors):
    first, second = from_both(tensors)
    average(self, tensors)
    torch.testing.assert_close(from_both(tensors), [(first + second) / 2] * 2)
    differed.append(not first.equal(second))


def checked_go(self, stop):
    go(self, stop)
    assert torch.equal(*from_both(self.trainer.state_dict().values()))
    assert not torch.equal(*from_both([self.pictures.draw(1, 3)]))
    assert all(differed)
    print("in step")


Processes.average, loop._Training.go = checked_average, checked_go
main()
