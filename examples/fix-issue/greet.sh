echo "Helo"
