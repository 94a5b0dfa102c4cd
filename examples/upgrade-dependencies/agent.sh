# Changes the version that the prompt names, and mends nothing.
read -r _ name _ version _
sed "s/^$name .*/$name $version/" versions.txt > versions.new
mv versions.new versions.txt
