<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="2" failures="1" errors="0" time="0.009378237">
    <testsuite name="cart.test.js" timestamp="2026-12-27T06:27:24.875Z" hostname="host" tests="2" failures="1" errors="0" skipped="0" time="0.009378237">
        <testcase classname="cart.test.js" name="adds" time="0.002133472">
        </testcase>
        <testcase classname="cart.test.js" name="cart.test.js" time="0.009378237">
            <failure message="no clean-up" type="Error">
Error: no clean-up
 ❯ cart.test.js:1:24
            </failure>
        </testcase>
    </testsuite>
</testsuites>
