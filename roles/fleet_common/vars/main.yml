---
# While a run only waits for jobs, a round calls no node.
__fleet_common_next_round: "{{ 'round_with_nodes.yml' if __fleet_round['calls'] else 'round.yml' }}"
