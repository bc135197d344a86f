"""HTTP plumbing for any pack that runs a server: ports, uvicorn, the error shape and the loopback rules."""
