# Start a server, wait until it answers, test against it, and always stop it.
key: test-a-server

steps:
  # kittyc ends what a step leaves running, unless that has a session of its own.
  # Perl gives it one, since macOS has no `setsid` program.
  - id: start
    title: Start the server
    run: |
      set -e
      perl -MPOSIX -e 'setsid; exec @ARGV' sh server.sh > /dev/null 2>&1 &
      until test -s server.pid; do sleep 0.05; done
    timeout: 10s

  - id: wait
    title: Wait until it answers
    depends_on: start
    run: test -e server.ready
    attempts: 8
    backoff: 100ms

  - {id: test, title: Run the tests, depends_on: wait, run: kill -0 "$(cat server.pid)"}

  - id: stop
    title: Stop the server
    depends_on: test
    always: true
    undoes: start
    run: kill "$(cat server.pid)" && rm -f server.pid server.ready

  - {id: retrospective, title: Retrospective, depends_on: stop}

invariants:
  - name: nothing_left_running
    at: end
    holds: steps.start.state != done or steps.stop.state in [done, failed]

tests:
  - name: a slow start is waited for
    fails: [{step: wait, attempt: 1}, {step: wait, attempt: 2}]
    expect: [steps.wait.attempts == 3]
  - name: the server is stopped although the tests fail
    fails: [test]
    expect: [steps.stop.state == done]
    ends: failed
