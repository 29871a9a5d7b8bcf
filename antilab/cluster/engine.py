"""Dask, on the master: our own scheduler or the user's, and the conversation with each worker."""

import asyncio
import contextlib
import logging
import math
import os
import threading
import warnings
import zlib
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError, Future
from typing import Any, TypeVar

import dask.config
from distributed import Client, KilledWorker, Scheduler, Security

from antilab.cluster.channel import pack
from antilab.cluster.host import MACHINE_PATIENCE, MASTER_PATIENCE
from antilab.cluster.parcels import machine_side
from antilab.cluster.station import Ending, Launch, Lost, value_of
from antilab.cluster.worker import DASK_SETTINGS
from antilab.cluster.zygote import Crash
from antilab.errors import AntilabError, InputError, MachineError, printable

Value = TypeVar("Value")

_TIMEOUT = 15  # seconds to reach the user's scheduler
_RENEWAL = 4  # seconds
# Tasks are calls of the built-in `eval`, which any scheduler and any worker can unpickle.
_CALL = "__import__('sys').modules[tenant].answer(*__import__('pickle').loads(call))"


class Engine:
    """A client, with its event loop in a thread of its own."""

    def __init__(self, address: str | None) -> None:
        self._stack = contextlib.ExitStack()
        self._scheduler: Scheduler | None = None
        for name in ("distributed", "tornado", "asyncio"):  # we say what happened, in the user's terms
            logger = logging.getLogger(name)
            self._stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL + 1)
        for name in ("distributed.client", "distributed.scheduler"):
            logging.getLogger(name).setLevel(logging.NOTSET)
        warnings.filterwarnings("ignore", module=r"distributed\.")
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        try:
            self.client: Client = self.spawn(self._join(address) if address else self._found()).result()
        except BaseException:
            self._stop()
            raise

    async def _found(self) -> Client:
        self._stack.enter_context(dask.config.set(DASK_SETTINGS))
        security = Security.temporary()
        self.credentials = security.tls_worker_key, security.tls_worker_cert
        scheduler = self._scheduler = await Scheduler(
            host="127.0.0.1",
            port=0,
            protocol="tls",
            security=security,
            dashboard=False,
            dashboard_address="127.0.0.1:0",
        )
        scheduler.http_server.stop()
        self.port: int = scheduler.port
        return await self._client(scheduler.address, security=security)

    async def _join(self, address: str) -> Client:
        try:
            return await self._client(address, timeout=_TIMEOUT)
        except (ValueError, TypeError) as error:
            raise InputError(f"--scheduler {address} is not usable: {error}. Write tcp://HOST:PORT.") from None
        except Exception as error:
            reason = error.__cause__ or error
            raise AntilabError(f"Cannot reach the Dask scheduler at {address}: {reason}. Is it running?") from None

    async def _client(self, address: str, **options: Any) -> Client:
        client = Client(address, asynchronous=True, set_as_default=False, direct_to_workers=False, **options)
        try:
            await client
        except Exception:
            await client.close()
            raise
        return client

    def spawn(self, work: Coroutine[Any, Any, Value]) -> Future[Value]:
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def workers(self) -> dict[str, dict[str, Any]]:
        async def ask() -> Any:
            assert self.client.scheduler
            return (await self.client.scheduler.identity())["workers"]

        try:
            return dict(sorted(self.spawn(ask()).result(_TIMEOUT).items()))
        except Exception as error:
            raise AntilabError(f"The Dask scheduler stopped answering: {error!r}") from None

    def close(self) -> None:
        async def close() -> None:
            await self.client.close()
            if self._scheduler:
                await self._scheduler.close()

        with contextlib.suppress(Exception):
            self.spawn(close()).result(5)
        self._stop()

    def _stop(self) -> None:
        async def cancel_all() -> None:
            if tasks := asyncio.all_tasks() - {asyncio.current_task()}:
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks, timeout=1)

        with contextlib.suppress(Exception):
            self.spawn(cancel_all()).result(5)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._stack.close()


class Stay:
    """The master's side of a `Tenant`. Any thread may use it."""

    def __init__(self, engine: Engine, worker: str, on_failure: Callable[[AntilabError], None]) -> None:
        self._engine, self._worker, self._on_failure = engine, worker, on_failure
        self._name = f"antilab-{os.urandom(8).hex()}"
        self._notes: dict[str, Callable[[Any], None]] = {}
        self._pending: set[Future[Any]] = set()
        self.failure: AntilabError | None = None
        self._silence = 0

    def arrive(self, directory: str, leased: bool) -> None:
        async def arrive() -> None:
            self._engine.client.subscribe_topic(self._name, self._hear)
            if leased:  # no resident will tell us
                self._engine.client.subscribe_topic(self._worker, self._hear_of_worker)
            await self._engine.client.run(exec, *machine_side()[1], workers=[self._worker])
            await self._at_once("arrive", self._worker, directory, MACHINE_PATIENCE if leased else math.inf)

        self._spawn(self._watch(leased))
        self._wait(self._spawn(arrive()))

    def _spawn(self, work: Coroutine[Any, Any, Value]) -> Future[Value]:
        future = self._engine.spawn(work)
        self._pending.add(future)
        future.add_done_callback(self._pending.discard)
        if self.failure:
            future.cancel()
        return future

    def _wait(self, future: Future[Value]) -> Value:
        try:
            return future.result()
        except AntilabError:
            raise
        except CancelledError:
            failure = self.failure or MachineError("its task was cancelled")
        except KilledWorker:
            failure = Crash("its worker went away")
        except Exception as error:
            failure = MachineError(f"Dask failed: {printable(repr(error))[:300]}")
        if not self.failure:
            self._on_failure(failure)
        raise failure if isinstance(failure, Crash) else Lost(str(failure))

    def _names(self, call: tuple[Any, ...]) -> dict[str, Any]:
        return {"tenant": f"{machine_side()[0]}.cluster.tenant", "call": pack((self._name, *call))}

    async def _at_once(self, *call: Any) -> None:
        """For calls that take no time, and must not wait for a free thread."""
        await self._engine.client.run(eval, _CALL, self._names(call), workers=[self._worker])

    async def _as_task(self, *call: Any) -> Any:
        key = f"antilab-{os.urandom(16).hex()}"
        task = self._engine.client.submit(eval, _CALL, self._names(call), key=key, workers=[self._worker])
        try:
            return value_of(await task)
        finally:
            task.release()

    def call(self, *call: Any) -> Any:
        return self._wait(self._spawn(self._as_task(*call)))

    def _hear(self, event: tuple[float, Any]) -> None:
        self._silence = 0
        if event[1] and (note := self._notes.get(event[1][0])):
            note(event[1][1])

    def _hear_of_worker(self, event: tuple[float, Any]) -> None:
        if isinstance(event[1], dict) and event[1].get("action") == "remove-worker":
            self._on_failure(Crash("its worker went away"))

    async def _watch(self, leased: bool) -> None:
        """Counts its own sleeps, not the clock: a master that was suspended heard nothing either."""
        ticks = 0
        while self._silence <= MASTER_PATIENCE + 2:  # the SSH link knows more, so let it speak first
            await asyncio.sleep(1)
            self._silence += 1
            ticks += 1
            if leased and ticks % _RENEWAL == 0:
                self._spawn(self._at_once("renew"))
        self._on_failure(MachineError("its worker stopped answering"))

    def start(self, launch: Launch) -> None:
        async def work() -> tuple[Ending, float]:
            try:
                ending, pause = await self._as_task("work", launch.name, launch.order, launch.takes_slot)
            except (KilledWorker, OSError):
                await asyncio.sleep(2)  # a resident may be about to say why
                raise
            return ending if isinstance(ending, int) else await asyncio.to_thread(zlib.decompress, ending), pause

        def finish(future: Future[tuple[Ending, float]]) -> None:
            del self._notes[launch.name]
            try:
                launch.done(*self._wait(future))
            except AntilabError as error:
                launch.done(error, 0)

        self._notes[launch.name] = launch.note
        self._spawn(work()).add_done_callback(finish)

    def cancel(self, name: str) -> None:
        self._spawn(self._at_once("cancel", name))

    def leave(self) -> None:
        """If this does not get through, the lease runs out."""
        with contextlib.suppress(Exception):
            self._engine.spawn(self._at_once("leave")).result(2)

    def fail(self, failure: AntilabError) -> None:
        """End every call, now and from now on."""
        self.failure = self.failure or failure
        for future in list(self._pending):
            future.cancel()
