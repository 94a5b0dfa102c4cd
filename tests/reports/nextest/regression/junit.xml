<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="nextest-run" tests="2" skipped="0" failures="2" errors="0" uuid="0d1d9176-1c2e-491d-bf69-627e985611f5" timestamp="2026-12-27T06:27:37.449+00:00" time="0.026">
    <testsuite name="cart" tests="2" skipped="0" errors="0" failures="2">
        <testcase name="known" classname="cart" timestamp="2026-12-27T06:27:37.450+00:00" time="0.016">
            <failure message="thread &apos;known&apos; (29365) panicked at src/lib.rs:1:22" type="test failure with exit code 101">thread &apos;known&apos; (29365) panicked at src/lib.rs:1:22:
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
thread &apos;known&apos; (29365) panicked at src/lib.rs:1:22:
explicit panic
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
</system-err>
        </testcase>
        <testcase name="adds" classname="cart" timestamp="2026-12-27T06:27:37.450+00:00" time="0.024">
            <failure message="thread &apos;adds&apos; (29366) panicked at src/lib.rs:2:21" type="test failure with exit code 101">thread &apos;adds&apos; (29366) panicked at src/lib.rs:2:21:
assertion `left == right` failed
  left: 3
 right: 2
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace</failure>
            <system-out>
running 1 test
test adds ... FAILED

failures:

failures:
    adds

test result: FAILED. 0 passed; 1 failed; 0 ignored; 0 measured; 1 filtered out; finished in 0.00s

</system-out>
            <system-err>
thread &apos;adds&apos; (29366) panicked at src/lib.rs:2:21:
assertion `left == right` failed
  left: 3
 right: 2
note: run with `RUST_BACKTRACE=1` environment variable to display a backtrace
</system-err>
        </testcase>
    </testsuite>
</testsuites>
