if [ "$(sh greet.sh)" = Hello ]; then
  echo '{"failing": 0, "report": "ok"}'
else
  echo '{"failing": 1, "report": "the greeting is not Hello"}'
fi
