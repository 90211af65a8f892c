"""Look: a compact network that predicts a smooth LUT from a photo's histogram and a target's."""

from huegen_train.families.look.network import LookNetwork
from huegen_train.families.look.settings import TINY, LookSettings
from huegen_train.families.look.training import LookTrainer
from huegen_train.family import Family

FAMILY = Family(LookSettings, TINY, LookNetwork, LookTrainer)
