"""EC2 capacity reservations and Capacity Blocks."""
