---
ecs_nodes:
  hosts:
    image1:
