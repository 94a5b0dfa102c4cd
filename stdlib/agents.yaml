# The presets. Each gets its prompt on standard input.
#
# `access` has the narrowest settings of the agent that allow each level. None of them switches off
# all of the agent's checks. In `args`, `{rules}` is a file with the text of `rules`, and `{home}` is
# the user's home folder.
#
# `resume` goes on with the conversation `{id}`. `schema` gives the type of the answer, as the text
# `{schema}` or in the file `{schema_file}`. `budget` stops the agent once it has spent `{usd}`.

claude:
  command: [claude, -p, --output-format, stream-json, --verbose]
  stream: claude
  model_flag: --model
  resume: [--resume, "{id}"]
  schema: [--json-schema, "{schema}"]
  budget: [--max-budget-usd, "{usd}"]
  install: npm install -g @anthropic-ai/claude-code
  log_in: run `claude` and log in, or set ANTHROPIC_API_KEY
  access:
    read:
      args: [--disallowedTools, "Bash,Monitor,Edit,Write,NotebookEdit"]
    edit:
      args: [--permission-mode, acceptEdits, --disallowedTools, "Bash,Monitor"]
    shell:
      args: [--permission-mode, acceptEdits, --allowedTools, Bash]

codex:
  command: [codex, exec, --json, "-"]
  stream: codex
  model_flag: -m
  resume: [resume, "{id}"]
  schema: [--output-schema, "{schema_file}"]
  install: npm install -g @openai/codex
  log_in: run `codex login`
  # codex reads files by running commands, so its sandbox limits only what they may write.
  access:
    read:
      args: [--sandbox, read-only]
    edit:
      args: [--sandbox, workspace-write]
    shell:
      args: [--sandbox, workspace-write]

gemini:
  command: [gemini]
  args: [-o, stream-json]
  stream: gemini
  model_flag: -m
  resume: [--resume, "{id}"]
  install: npm install -g @google/gemini-cli
  log_in: run `gemini` and log in, or set GEMINI_API_KEY
  # `--policy` takes the place of the user's own policy folder, so that is named again.
  access:
    read:
      args: [--skip-trust, --approval-mode, default, --policy, "{rules}", --policy, "{home}/.gemini/policies"]
      rules: |
        [[rule]]
        toolName = ["run_shell_command", "write_file", "replace"]
        decision = "deny"
        priority = 999
    edit:
      args: [--skip-trust, --approval-mode, auto_edit, --policy, "{rules}", --policy, "{home}/.gemini/policies"]
      rules: |
        [[rule]]
        toolName = "run_shell_command"
        decision = "deny"
        priority = 999
    shell:
      args: [--skip-trust, --approval-mode, auto_edit, --policy, "{rules}", --policy, "{home}/.gemini/policies"]
      # The lowest priority, so that each rule of the user's own outranks it.
      rules: |
        [[rule]]
        toolName = "run_shell_command"
        decision = "allow"
        priority = 0

opencode:
  command: [opencode, run]
  args: [--format, json]
  stream: opencode
  model_flag: -m
  resume: [--session, "{id}"]
  install: npm install -g opencode-ai
  log_in: run `opencode auth login`
  # opencode edits and runs commands unless it is told not to.
  access:
    read:
      env: {OPENCODE_PERMISSION: '{"edit": "deny", "bash": "deny"}'}
    edit:
      env: {OPENCODE_PERMISSION: '{"bash": "deny"}'}
    shell: {}
