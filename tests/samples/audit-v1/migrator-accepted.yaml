accepted:
  two-states-7532089f: The second root is deleted in March.
