---
title: gpufleet.cluster
changes_file: changelog.yaml
changes_format: combined
output:
  - file: CHANGELOG.rst
    format: rst
changelog_nice_yaml: true
keep_fragments: false
notesdir: fragments
prelude_section_name: release_summary
prelude_section_title: Release Summary
ignore_other_fragment_extensions: true
new_plugins_after_name: removed_features
sections:
  - [major_changes, Major Changes]
  - [minor_changes, Minor Changes]
  - [deprecated_features, Deprecated Features]
  - [removed_features, Removed Features]
  - [security_fixes, Security Fixes]
  - [bugfixes, Bugfixes]
  - [known_issues, Known Issues]
