"""Turns, failover, timers and the lease, distributed by Temporal."""
