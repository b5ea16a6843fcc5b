---
minor_changes:
  - The file ``requirements.yml`` is now ``requirements-optional.yml``, so that a sync of the AWX project needs no Galaxy.
    The image for AWX's jobs has those collections, as before.
bugfixes:
  - configure_awx - it failed on AWX with a 404 for an approval's links, and finished no workflow.
  - configure_awx - a run that stopped midway could leave a workflow that upgrades drivers before its approval. A workflow
    is now closed while its nodes change.
  - configure_awx - a failed sync of the project is tried again, and its log is shown.
  - configure_awx - a launch through AWX's API can leave out the questions that have a default.
