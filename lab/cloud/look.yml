---
- name: Look at the lab's cloud
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Search for blocks
      tags: offers
      block:
        - name: Ask for offers
          gpufleet.cluster.ec2_capacity_block_offering_info:
            instance_type: "{{ pcluster_capacity_block['instance_type'] }}"
            instance_count: "{{ pcluster_capacity_block['instance_count'] }}"
            duration_hours: "{{ pcluster_capacity_block['duration_hours'] }}"
          register: found

        - name: Show them
          ansible.builtin.debug:
            msg: |-
              {% for offer in found['offerings'] %}
              {{ offer['start_date'] }}, {{ offer['duration_hours'] | int }} h in {{ offer['availability_zone'] }}: {{
                '%.0f USD, %.2f a GPU hour' | format(offer['total_price'], offer['price_per_gpu_hour']) }}
              {% endfor %}

    - name: Read the blocks
      tags: blocks
      block:
        - name: Ask for reservations
          gpufleet.cluster.ec2_capacity_reservation_info:
          register: held

        - name: Show them
          ansible.builtin.debug:
            msg: |-
              {% for block in held['capacity_reservations'] %}
              {{ block['name'] }} is {{ block['state'] }}, with {{ block['used_instance_count'] }} of {{ block['instance_count'] }} instances in use
              {% endfor %}
