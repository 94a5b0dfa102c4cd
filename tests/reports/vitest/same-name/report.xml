<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="3" failures="2" errors="0" time="0.010479645">
    <testsuite name="cart.test.js" timestamp="2026-12-27T06:27:21.525Z" hostname="host" tests="3" failures="2" errors="0" skipped="0" time="0.010479645">
        <testcase classname="cart.test.js" name="cart &gt; known" time="0.006162123">
            <failure message="expected 2" type="Error">
Error: expected 2
 ❯ cart.test.js:2:41
            </failure>
        </testcase>
        <testcase classname="cart.test.js" name="cart &gt; known" time="0.000832693">
            <failure message="expected 2" type="Error">
Error: expected 2
 ❯ cart.test.js:3:41
            </failure>
        </testcase>
        <testcase classname="cart.test.js" name="cart &gt; adds" time="0.000360436">
        </testcase>
    </testsuite>
</testsuites>
