name: sample
steps:
  - id: first
    uses: run
    with: {command: [echo, "7"], capture: json, undo: [sh, -c, "echo first undone >> log"]}
  - id: probe
    uses: ./own.py:Probe
  - id: never
    if: false
    uses: wait.for
    with: {duration: 1}
  - id: last
    uses: run
    with:
      command: [sh, -c, "test -f ready || kill -9 $PPID; echo ${{ steps.first.outputs.stdout }} >> log"]
      undo: [sh, -c, "echo last undone >> log"]
      repeatable: true
