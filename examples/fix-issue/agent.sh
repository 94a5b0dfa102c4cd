# Finds the typo only once the tests have named it.
prompt=$(cat)
case "$KITTYC_STEP" in
  triage) echo '{"kind": "bug", "reason": "greet.sh has a typo"}' ;;
  edit) case "$prompt" in *"is not Hello"*) echo 'echo "Hello"' > greet.sh ;; esac ;;
  draft) echo "Correct the greeting." > PULL_REQUEST.md ;;
esac
