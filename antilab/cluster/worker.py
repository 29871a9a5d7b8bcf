"""The Dask worker that a resident starts. It listens on loopback alone, and wants our certificate."""

import asyncio
import os
import shutil
import threading
from typing import Any

from antilab.cluster.channel import Channel
from antilab.cluster.resident import Pipes

# Failures are ours to handle, and an idle machine should stay idle.
DASK_SETTINGS = {
    "distributed.admin.system-monitor.disk": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.system-monitor.interval": "1h",
    "distributed.admin.tick.interval": "1s",
    "distributed.comm.timeouts.connect": "60s",
    "distributed.scheduler.active-memory-manager.start": False,
    "distributed.scheduler.allowed-failures": 0,
    "distributed.scheduler.http.routes": [],
    "distributed.scheduler.work-stealing": False,
    "distributed.scheduler.worker-ttl": None,
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.worker.use-file-locking": False,
}


def main() -> None:
    resident = Channel(Pipes.take_standard(None))
    options = resident.recv()
    threading.Thread(target=lambda: (resident.stream.recv(1), os._exit(0)), daemon=True).start()
    asyncio.run(_serve(resident, options))
    os._exit(0)


async def _serve(resident: Channel, options: dict[str, Any]) -> None:
    import dask.config
    from distributed import Security, Worker

    dask.config.set(DASK_SETTINGS)
    key, certificate = options.pop("credentials")
    worker = await Worker(
        security=Security(
            require_encryption=True, tls_ca_file=certificate, tls_worker_cert=certificate, tls_worker_key=key
        ),
        host="127.0.0.1",
        protocol="tls",
        dashboard_address="127.0.0.1:0",
        death_timeout=120,
        memory_limit=0,
        data={},
        **options,
    )
    worker.http_server.stop()
    shutil.rmtree(worker.local_directory, ignore_errors=True)  # it stores nothing, and may be killed
    resident.send(worker.listener.get_host_port()[1])  # worker.port is that of the tunnel
    await worker.finished()
