---
argument_specs:
  install:
    short_description: Private. Write one role's planned files and install its planned packages
    description: Used by this collection's other roles. It may change in any release.
    options:
      node_common_role:
        description: The role whose plan is applied.
        type: str
        required: true
