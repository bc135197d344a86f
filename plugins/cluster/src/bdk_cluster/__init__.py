"""Replicas of one agent, on PostgreSQL and Temporal."""
