<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="nextest-run" tests="2" skipped="0" failures="1" errors="0" uuid="8f388445-8a7f-4593-b8d4-0e3fb91cfa70" timestamp="2026-12-27T06:27:36.774+00:00" time="0.022">
    <testsuite name="cart" tests="2" skipped="0" errors="0" failures="1">
        <testcase name="known" classname="cart" timestamp="2026-12-27T06:27:36.779+00:00" time="0.013">
            <failure message="thread &apos;known&apos; (29275) panicked at src/lib.rs:1:22" type="test failure with exit code 101">thread &apos;known&apos; (29275) panicked at src/lib.rs:1:22:
explicit panic
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace</failure>
            <system-out>
running 1 test
test known ... FAILED

failures:

failures:
    known

test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 1 filtered out; finished in 0.00s

</system-out>
            <system-err>
thread &apos;known&apos; (29275) panicked at src/lib.rs:1:22:
explicit panic
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
</system-err>
        </testcase>
        <testcase name="adds" classname="cart" timestamp="2026-12-27T06:27:36.774+00:00" time="0.020"/>
    </testsuite>
</testsuites>
