---
bugfixes:
  - lab - ``make clean`` also removed other containers that were made from the lab's image, and two checkouts shared
    containers and SSH connections. Each checkout now has its own lab. Run ``make clean`` before you update a checkout, since
    the containers have new names and a new label.
