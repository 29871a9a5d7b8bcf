import numpy as np

from antilab.api.options import settings_of
from antilab.world.compose import Composer
from antilab.world.plan import make_plan


def settings(**changes):
    """users__report_probability=1 sets users.report_probability."""
    return settings_of({"config": "/dev/null", "set": {name.replace("__", "."): v for name, v in changes.items()}})


def plan(store, seed=1, **changes):
    return make_plan(settings(**changes), store, seed)


def delivered(plan):
    return np.flatnonzero(plan.arrives_at >= 0)


def mails(plan, store, rows):
    return [mail for _, mail in Composer(plan, store).compose(rows)]
