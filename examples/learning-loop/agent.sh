# An agent with four bad habits. It drops each one that its prompt warns of.
prompt=$(cat)
was_told() { printf '%s' "$prompt" | grep -q "$1"; }

# These two print what Claude Code prints for a tool call that fails, and for its last message.
calls=0
fail() {
  calls=$((calls + 1))
  printf '{"type":"assistant","message":{"content":[{"type":"tool_use","id":"%s","name":"Bash","input":{"command":"%s"}}]}}\n' "$calls" "$1"
  printf '{"type":"user","message":{"content":[{"type":"tool_result","tool_use_id":"%s","is_error":true,"content":"%s"}]}}\n' "$calls" "$2"
}
say() { printf '{"type":"result","is_error":false,"result":"%s"}\n' "$1"; }

migration=app/$KITTYC_WORK_PACKAGE.sql
if [ "$KITTYC_STEP" = review ]; then
  if grep -q down "$migration"; then say APPROVED; else say 'The migration has no rollback.\nREJECTED'; fi
  exit
fi

was_told 'no `python` command' || fail 'python -m pytest' 'bash: line 1: python: command not found'

if [ "$KITTYC_WORK_PACKAGE" = WP01 ] && [ "$KITTYC_ATTEMPT" = 1 ]; then
  tries='1 2 3 4 5'
  if was_told left-pad; then tries=1; fi
  for _ in $tries; do fail 'npm test' "Error: Cannot find module 'left-pad'"; done
fi

echo up > "$migration"
if [ "$KITTYC_WORK_PACKAGE" = WP03 ] || was_told 'no rollback'; then echo down >> "$migration"; fi

if [ "$KITTYC_WORK_PACKAGE" = WP03 ] && ! was_told remembers_me; then touch app/broken; fi
say Done.
