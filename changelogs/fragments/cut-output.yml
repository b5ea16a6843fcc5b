---
bugfixes:
  - A full ``/tmp`` no longer cuts the output of a command. It could make an upgrade call a node gone, or end a wait
    while a job still ran.
  - A reply of ``scontrol`` or ``squeue`` that is cut or empty is asked for again, and is otherwise an error. A node is
    gone or empty only once the controller says so of that node.
