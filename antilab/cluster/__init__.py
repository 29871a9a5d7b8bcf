"""Machines, SSH, provisioning and the job engine. Nothing here knows about mail."""
