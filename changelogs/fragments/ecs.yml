---
bugfixes:
  - The IAM guide has whole policies. The former advice put the condition ``ecs:cluster`` on actions that lack that key,
    so AWS would deny them.
