"""The ways in which a test can make the cloud behave, or misbehave."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass
class Fault:
    # A pattern such as ec2:Purchase*. It passes `skip` calls, and then strikes `times` of them.
    action: str
    skip: int = 0
    times: int = 1
    # Whether the call is carried out all the same.
    takes_effect: bool = False
    # With no code, the connection is dropped.
    code: str | None = None
    status: int = 400


@dataclass
class Knobs:
    faults: list[Fault] = field(default_factory=list)
    # The IAM actions that the collection's own calls may use. None is all.
    allowed: list[str] | None = None
    page_size: int = 2
    # Seconds for which a new reservation or extension is not shown, and for which its tags are not.
    shown_late: float = 0
    tags_late: float = 0
    # Added to the price, start and end of each offer, as when the market moves.
    offers_dearer_by: float = 0
    offers_start_hours_later: float = 0
    offers_end_hours_later: float = 0
    # succeeds, fails or hangs
    payment: str = "succeeds"
    # Seconds between a purchase's arrival and its effect.
    purchase_seconds: float = 0
    # The status in which the next create, update or delete ends. One that ends in IN_PROGRESS hangs.
    stack_outcome: str | None = None
    # Seconds that a new compute node takes to start. An update that meets a starting node rolls back.
    node_start_seconds: float = 0
    # The head node's daemons are dead.
    head_node_hangs: bool = False
