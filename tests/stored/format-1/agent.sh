# Forgets to make its folder, unless the prompt says so or it is on its fourth attempt.
rm -rf out
if grep -q 'Create the folder' || [ "$KITTYC_ATTEMPT" -ge 4 ]; then mkdir out; fi
[ -d out ] || { echo "cannot create out/report.md: no such folder" >&2; exit 1; }
echo "All is well." > out/report.md
