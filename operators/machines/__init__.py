"""Finite-state machines with a varying number of states."""

from evosoc.operators.machines.layout import get_machine_dtype, respond, validate_machines
from evosoc.operators.machines.machine import Machine

__all__ = ["Machine", "get_machine_dtype", "respond", "validate_machines"]
