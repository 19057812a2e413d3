"""Execution in other processes: executors, remote calls and the serialization of jobs."""
