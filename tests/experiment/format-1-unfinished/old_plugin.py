import numpy as np

from probtext import Kernel


class Hellinger(Kernel):
    name = "hellinger"
    pairing = "product"
    power: float = 1.0

    def features(self, terms):
        return [np.sqrt(terms.frequency)]

    def formula(self, shared, own_x, own_z):
        return shared[0] ** self.power
