<?xml version="1.0" encoding="UTF-8" ?>
<testsuites name="vitest tests" tests="3" failures="1" errors="0" time="0.030663623">
    <testsuite name="cart.test.js" timestamp="2026-12-27T06:27:23.748Z" hostname="host" tests="3" failures="1" errors="0" skipped="0" time="0.030663623">
        <testcase classname="cart.test.js" name="cart &gt; known" time="0.006117414">
            <failure message="expected 2" type="Error">
Error: expected 2
 ❯ cart.test.js:2:41
            </failure>
        </testcase>
        <testcase classname="cart.test.js" name="cart &gt; known" time="0.000400353">
        </testcase>
        <testcase classname="cart.test.js" name="cart &gt; adds" time="0.020691333">
        </testcase>
    </testsuite>
</testsuites>
