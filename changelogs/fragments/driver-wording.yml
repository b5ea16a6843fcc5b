---
trivial:
  - A driver's plan says "verify that it answers" in place of "prove", and "most established branch" in place of "most proven".
