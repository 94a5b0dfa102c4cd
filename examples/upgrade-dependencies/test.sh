# The code does not work with the new parser.
! grep -q "parser 2" versions.txt
