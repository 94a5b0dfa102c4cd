# Stands in for a server that is slow to start.
echo $$ > server.pid
sleep 0.2
touch server.ready
exec sleep 600
