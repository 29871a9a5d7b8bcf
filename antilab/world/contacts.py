"""The contact graph: who knows whom.

People stand on a ring, each on a stretch as wide as their Pareto-distributed popularity, and
each picks contacts near their own place. Wide stretches are hit more often, which makes the
graph scale-free; neighbours pick from the same region, which makes it clustered. Most users
stand among their own server's, the rest and the outsiders anywhere.
"""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from antilab.world import identity
from antilab.world.chance import Ints, expand

OUTSIDERS_PER_USER = 2
_AT_HOME = 0.6  # share of the users who stand among their own server's


@dataclass(frozen=True)
class Contacts:
    """People are numbered users first, server by server, and then outsiders. Outsiders know only users."""

    people: Ints  # their identities
    users: int
    known: Ints  # everybody's contacts, end to end; in each list the users come first
    start: Ints  # where each list starts, and where the last ends
    first_outsider: Ints  # where each list's outsiders start

    def any_of(self, random: Generator, people: Ints) -> Ints:
        return self._pick(random, self.start[people], self.start[people + 1])

    def outsider_of(self, random: Generator, users: Ints) -> Ints:
        return self._pick(random, self.first_outsider[users], self.start[users + 1])

    def partner_of(self, random: Generator, people: Ints, inside: float) -> Ints:
        """A contact who is a user with chance `inside`, where there is a choice."""
        start, middle, end = self.start[people], self.first_outsider[people], self.start[people + 1]
        user = ((random.random(len(people)) < inside) & (middle > start)) | (middle == end)
        return self._pick(random, np.where(user, start, middle), np.where(user, middle, end))

    def _pick(self, random: Generator, start: Ints, end: Ints) -> Ints:
        return self.known[start + (random.random(len(start)) * (end - start)).astype(np.int64)]


def draw_contacts(random: Generator, users: Ints, contacts: int) -> Contacts:
    count = len(users)
    people = np.concatenate([users, identity.draw(random, OUTSIDERS_PER_USER * count)])
    total = len(people)
    place = random.random(total)
    at_home = np.flatnonzero(random.random(count) < _AT_HOME)
    place[at_home] = (at_home + place[at_home]) / count
    ring = np.argsort(place, kind="stable")
    width = np.minimum(1 + random.pareto(1.8, total), np.sqrt(total))
    width /= width.mean()
    edge = np.cumsum(width)

    chooser, _ = expand(random.poisson(width * contacts * 0.6))
    reach = random.laplace(0, contacts * 0.4, len(chooser)) * np.maximum(width[chooser], 1)
    aim = (edge[chooser] - width[chooser] / 2 + reach) % edge[-1]
    one, other = ring[chooser], ring[np.searchsorted(edge, aim).clip(max=total - 1)]

    # Every user knows the next user and the next outsider on the ring, so nobody is alone.
    user_places, outsider_places = np.flatnonzero(ring < count), np.flatnonzero(ring >= count)
    next_outsider = outsider_places[np.searchsorted(outsider_places, user_places) % len(outsider_places)]
    one = np.concatenate([one, ring[user_places], ring[user_places]])
    other = np.concatenate([other, ring[np.roll(user_places, -1)], ring[next_outsider]])

    keep = (one != other) & (np.minimum(one, other) < count)
    one, other = one[keep], other[keep]
    pairs = np.sort(np.concatenate([one * total + other, other * total + one]))
    pairs = pairs[np.diff(pairs, prepend=-1) > 0]
    firsts = np.arange(total + 1) * total
    return Contacts(
        people,
        count,
        pairs % total,
        np.searchsorted(pairs, firsts),
        np.searchsorted(pairs, firsts[:-1] + count),
    )
