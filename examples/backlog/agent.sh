# The reviewer wants a second round for each story.
case "$KITTYC_STEP $KITTYC_ROUND" in
  "review 1") echo '{"score": 0.6, "advice": "Add a test."}' ;;
  review*) echo '{"score": 0.9, "advice": ""}' ;;
esac
