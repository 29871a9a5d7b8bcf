"""How much mail a world holds. It depends on the settings alone, so it can be checked before any run."""

import math
from dataclasses import dataclass

from antilab.errors import InputError
from antilab.settings.schema import Settings
from antilab.world.calendar import DAY

MOST_USERS = 1_000_000
MOST_EVENTS = 20_000_000  # deliveries, sends or reading sessions in one run
MOST_CONTACTS = 20_000_000
REPLY_DEPTH = 3


@dataclass(frozen=True)
class Size:
    users: int
    written: int  # sends by users
    outside: int  # personal sends by outsiders
    replies: tuple[int, ...]  # at most so many replies, replies to those, and so on
    lists: int
    subscriptions: int
    issues: int  # sends by the lists
    campaigns: int
    deliveries: int  # roughly

    @property
    def ham_sends(self) -> int:
        return self.written + self.outside + sum(self.replies) + self.issues


def size_of(settings: Settings) -> Size:
    habits, spam = settings.users, settings.spam
    users, days = settings.servers * settings.users_per_server, settings.duration / DAY
    written = round(users * days * habits.written_per_day)
    outside = math.ceil(users * days * habits.outside_per_day)
    replies = tuple(round((written + outside) * habits.reply_probability**depth) for depth in range(1, REPLY_DEPTH + 1))
    # Each list sends once a day on average, so a user's subscriptions are the copies a day.
    subscriptions = round(users * habits.newsletters_per_day)
    lists = min(subscriptions, max(round(1.2 * math.sqrt(users)), math.ceil(3 * habits.newsletters_per_day)))
    ham = (written / 2 + outside) * (1 + habits.group_probability) + sum(replies) / 2 + subscriptions * days
    copies = ham * spam.share / (1 - spam.share)
    campaigns = math.ceil(min(settings.spammers * days * spam.campaigns_per_day, copies / 2))
    return Size(
        users,
        written,
        outside,
        replies,
        lists,
        subscriptions,
        round(lists * days),
        campaigns,
        round(ham + copies),
    )


def check_limits(settings: Settings) -> None:
    size = size_of(settings)
    sessions = round(size.users * settings.duration / DAY * settings.users.sessions_per_day)
    for count, most, what, advice in (
        (size.users, MOST_USERS, "users", "servers or users_per_server"),
        (size.deliveries, MOST_EVENTS, "deliveries a run", "duration, spam.share or the number of users"),
        (size.ham_sends, MOST_EVENTS, "sends a run", "duration or the number of users"),
        (sessions, MOST_EVENTS, "reading sessions a run", "duration or users.sessions_per_day"),
        (size.subscriptions, MOST_EVENTS, "subscriptions", "users.newsletters_per_day"),
        (size.users * settings.users.contacts, MOST_CONTACTS, "contacts", "users.contacts"),
    ):
        if count > most:
            raise InputError(f"These settings make {count:,} {what}; the limit is {most:,}. Lower {advice}.")
    if not size.outside and not size.issues and not size.written:
        raise InputError("These settings make no mail. Raise duration or users.outside_per_day.")
