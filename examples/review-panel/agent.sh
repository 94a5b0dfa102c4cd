# The reviewer of the documentation breaks down.
case "$KITTYC_STEP $KITTYC_ITEM" in
  choose*) echo '["correctness", "security", "documentation"]' ;;
  *correctness) echo '[{"file": "login.py", "problem": "A name with a quote breaks the query"}]' ;;
  *security) echo '[{"file": "login.py", "problem": "SQL injection"}]' ;;
  *) exit 1 ;;
esac
