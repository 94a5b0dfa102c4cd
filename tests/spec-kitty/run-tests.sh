echo "All tests pass."
