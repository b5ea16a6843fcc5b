---
bugfixes:
  - Manifests and cluster configs can be edited where a mapping ends in an empty key, or where the file ends in a ``|`` text
    with no line break. A tab is read as white space.
  - After a ``---`` line, ``0644`` was read as 644 and ``yes`` as text. They are now octal and true there too, as for
    ``kubectl`` and ``pcluster``.
  - eci_manifest - the time to pin a ``List``, or templates that share an alias, grows in step with the file's size.
  - Strings and numbers in ``daemon.json`` keep their spelling. A letter outside ASCII was rewritten as an escape.
  - An empty ``slurm_node_shards``, ``slurm_node_configless``, ``slurm_node_real_memory``, ``pcluster_capacity_efa`` or
    ``pcluster_capacity_gpu_health_checks``, as an INI inventory
    writes it, counts as unset.
