"""Looking at the machines, and clearing them."""

from typing import Unpack

from antilab.api.options import Options, fleet_of, settings_of
from antilab.cluster import fleet


def status(**options: Unpack[Options]) -> list[fleet.Status]:
    """What each machine is, what antilab keeps on it, and whether a test is using that."""
    return fleet.status(fleet_of(options, settings_of(options)))


def teardown(**options: Unpack[Options]) -> list[fleet.Cleared]:
    """Remove what antilab put on the machines. Results, and machines that a test is using, are left alone."""
    return fleet.teardown(fleet_of(options, settings_of(options)))
