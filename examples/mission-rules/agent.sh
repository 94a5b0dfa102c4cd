echo "The greeting is spelt correctly." > NOTES.md
