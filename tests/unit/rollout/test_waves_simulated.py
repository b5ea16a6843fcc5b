import pytest

from tests.support import fleet_simulation as simulation

# Shorter jobs and rarer rounds than in the docs' first rows, to be quick.
SCENARIO = simulation.Scenario(seed=1, longest_job_days=2, round_seconds=10 * simulation.MINUTE)


@pytest.mark.thorough
def test_2000_nodes_are_upgraded_within_the_budget_and_sooner_than_in_batches():
    """The simulation itself fails on a drain over the budget, a change under a job, or a node left behind."""
    waves = simulation.simulate(simulation.in_waves, SCENARIO)
    batches = simulation.simulate(simulation.in_batches, SCENARIO)
    free_batches = simulation.simulate(simulation.in_free_batches, SCENARIO)
    assert waves.days < min(batches.days, free_batches.days) / 2
    assert waves.idle_gpu_hours < batches.idle_gpu_hours / 2
    assert waves.idle_gpu_hours < free_batches.idle_gpu_hours


def test_the_simulation_notices_one_node_over_the_budget(monkeypatch):
    plan = simulation.waves.plan
    monkeypatch.setattr(simulation.waves, "plan", lambda nodes, _: plan(nodes, simulation.waves.Budget(201)))
    with pytest.raises(AssertionError, match="201 nodes are out"):
        simulation.simulate(simulation.in_waves, simulation.Scenario(longest_job_days=1))
