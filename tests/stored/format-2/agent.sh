case "$KITTYC_STEP" in
  triage) echo '{"kind": "bug", "files": ["a.txt", "b.txt"], "reason": "Both are wrong"}' ;;
  edit) echo "$KITTYC_ROUND" > "$KITTYC_ITEM" ;;
esac
