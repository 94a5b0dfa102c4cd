dir=$KITTYC_MISSION_DIR
case $KITTYC_STEP in
  specify) touch "$dir/spec.md" ;;
  plan) touch "$dir/plan.md" ;;
  tasks) mkdir "$dir/tasks"; touch "$dir/tasks.md" "$dir/tasks/WP01-greet.md" ;;
  implement) test -f mended ;;
esac
