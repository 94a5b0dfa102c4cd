# Starts the app afresh, and writes three work packages.
rm -rf app
mkdir -p app "$KITTYC_MISSION_DIR/tasks"
for package in WP01:Accounts WP02:Orders WP03:Sessions; do
  printf -- '---\nwork_package_id: %s\ntitle: %s\n---\n' "${package%:*}" "${package#*:}" \
    > "$KITTYC_MISSION_DIR/tasks/${package%:*}.md"
done
