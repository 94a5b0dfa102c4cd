if [ -e app/broken ]; then
  echo "FAIL login::remembers_me: the session is lost"
  exit 1
fi
