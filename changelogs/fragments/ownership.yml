---
minor_changes:
  - One run at a time holds a node. A second ``site``, ``upgrade_driver`` or ``resume_nodes`` changes nothing there, and says
    who holds it. A killed run's hold is taken over once its work has ended.
  - drain_nodes - it also waits until no other run is changing the node.
bugfixes:
  - site - a second run could resume a node whose driver the first was replacing, so that a job started there and died.
  - site - a job that started between the plan and the drain was reported as "Unknown error". It is now named.
  - resume_nodes - it could end the drain of an upgrade that was about to change the node.
  - upgrade_driver - a rerun counted its own returning nodes as nodes that others took out.
  - upgrade_driver - it no longer ends an earlier run's drain on a node that cannot be asked whether its change is over.
  - "``upgrade_driver`` no longer waits for ever when a node's change has stopped half way and its scheduler stays silent."
