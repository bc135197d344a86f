"""Failover and the lease, decided by Temporal."""
