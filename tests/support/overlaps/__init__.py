"""Two runs of the real playbooks overlap in a simulated world, and one meets a fault. docs/lab.md describes it."""
