---
bugfixes:
  - A full ``/tmp`` no longer cuts the output of a command. It could make an upgrade call a node gone, or end a wait
    while a job still ran.
  - A reply of ``scontrol`` or ``squeue`` that is cut or empty is asked for again, and is otherwise an error. A node is
    gone or empty only once the controller says so of that node.
  - An ECS instance that a list lacks is asked for by name before it counts as gone, and a drained one is empty only if
    ECS also counts no task on it.
  - The signal before a block's end is not sent when ``scontrol``'s answer is cut. It could reach jobs early, or on other nodes.
  - After a loss of power during an install, ``site`` and the upgrade finish it. ``site`` used to refuse for ever with
    "apt would upgrade and restart containerd". Neither restarts Docker or slurmd under running work to do so.
  - On a host where systemd runs, a failure of ``systemctl show`` is an error. It was read as a host with no slurmd, whose
    driver ``site`` then replaced without a drain.
