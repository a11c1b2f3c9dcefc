name: sample
steps:
  - id: first
    uses: run
    with: {command: [echo, "7"], capture: json, undo: [sh, -c, "test -f ready && echo first undone >> log"]}
  - id: waiting
    uses: pause
    with: {message: The sample skipped this.}
  - id: last
    uses: run
    with: {command: [echo, "${{ steps.first.outputs.stdout }}"], undo: [sh, -c, "echo last undone >> log"]}
