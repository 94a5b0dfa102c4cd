# Each gets its prompt on standard input. None switches off its agent's own permission checks.
agents:
  claude:
    command: [claude, -p, --output-format, stream-json, --verbose]
    stream: claude
  codex:
    command: [codex, exec, --json, "-"]
    stream: codex
  gemini:
    command: [gemini]
  opencode:
    command: [opencode, run]
