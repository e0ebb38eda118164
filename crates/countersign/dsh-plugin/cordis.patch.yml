- insert:
    - id: countersign
      name: dsh-countersign
